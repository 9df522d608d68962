#include "state/folder.h"

#include "base/context.h"
#include "base/path.h"
#include "state/names.h"

DrvStateFolder *drv_state_folder_new(DrvStorage *storage, const char *destination, DrvEntryType type)
{
    DrvStateFolder *self = g_new0(DrvStateFolder, 1);
    g_autofree char *beside = drv_state_beside(drv_path_name(destination));
    gboolean is_directory = type == DRV_ENTRY_DIRECTORY;
    char **place = self->places;

    self->storage = storage;
    self->destination = g_strdup(destination);
    if (!is_directory || (drv_storage_can(storage, destination, DRV_CAP_DIRECTORIES) && !g_str_equal(destination, "/")))
        *place++ = drv_path_sibling(destination, beside);
    if (is_directory)
        *place = drv_path_join(destination, DRV_STATE_INSIDE);
    return self;
}

void drv_state_folder_free(DrvStateFolder *self)
{
    for (char **place = self->places; *place; place++)
        g_free(*place);
    g_free(self->destination);
    g_free(self);
}

/* Who may read a file may enter the folder. */
guint32 drv_state_mode_for(const DrvEntry *data)
{
    guint32 mode = 0;

    if (!drv_storage_plain_mode(data, &mode, NULL))
        return 0700;
    return (mode & 0777) | (data->type == DRV_ENTRY_FILE ? (mode & 044) >> 2 : 0) | 0700;
}

guint32 drv_state_folder_mode(DrvStateFolder *self)
{
    if (self->mode || !drv_storage_can(self->storage, self->destination, DRV_CAP_ATTRIBUTES))
        return self->mode ?: 0700;
    g_autoptr(DrvEntry) data = drv_storage_stat(self->storage, self->destination, NULL);
    return data ? drv_state_mode_for(data) : 0700;
}

static gboolean make_place(DrvStateFolder *self, const char *place, GError **error)
{
    return !drv_storage_can(self->storage, place, DRV_CAP_DIRECTORIES) ||
           drv_storage_mkdir_mode(self->storage, place, drv_state_folder_mode(self), error);
}

DrvLock *drv_state_folder_claim(DrvStateFolder *self, const char *name, char **directory, GError **error)
{
    for (char **place = self->places;; place++) {
        g_autofree char *path = drv_path_join(*place, name);
        g_autoptr(GError) local = NULL;
        DrvLock *lock = make_place(self, *place, &local) ? drv_lock_acquire(self->storage, path, &local) : NULL;
        if (lock) {
            *directory = g_steal_pointer(&path);
            return lock;
        }
        if (!drv_error_is(local, DRV_ERROR_LOCKED) && !drv_error_is(local, DRV_ERROR_UNREACHABLE))
            drv_state_folder_tidy(self, path);
        gboolean is_unwritable = drv_error_is(local, DRV_ERROR_DENIED) || drv_error_is(local, DRV_ERROR_NO_SPACE);
        if (!is_unwritable || !place[1])
            return drv_propagate_null(error, &local);
    }
}

GPtrArray *drv_state_folder_list(DrvStateFolder *self, const char *place, GError **error)
{
    g_autoptr(GError) local = NULL;
    GPtrArray *entries = drv_storage_list_all(self->storage, place, &local);

    if (drv_error_is(local, DRV_ERROR_DENIED))
        return g_ptr_array_new();
    if (local)
        g_propagate_error(error, g_steal_pointer(&local));
    return entries;
}

DrvEntry *drv_state_folder_find(DrvStateFolder *self, const char *name, GError **error)
{
    g_autoptr(DrvEntry) newest = NULL;
    g_autoptr(GError) local = NULL;

    for (char **place = self->places; *place && !local; place++) {
        g_autofree char *path = drv_path_join(*place, name);
        g_autoptr(DrvEntry) entry = drv_storage_find_file(self->storage, path, &local);
        if (entry && (!newest || entry->mtime > newest->mtime)) {
            g_free(newest);
            newest = g_steal_pointer(&entry);
        }
    }
    if (!local)
        return g_steal_pointer(&newest);
    return drv_propagate_null(error, &local);
}

void drv_state_folder_tidy(DrvStateFolder *self, const char *directory)
{
    g_autofree char *place = drv_path_parent(directory);

    DRV_GRACE_SCOPE();
    if (drv_storage_can(self->storage, place, DRV_CAP_DIRECTORIES) &&
        drv_storage_remove(self->storage, directory, DRV_ENTRY_DIRECTORY, NULL))
        drv_storage_remove(self->storage, place, DRV_ENTRY_DIRECTORY, NULL);
}
