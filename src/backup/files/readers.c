#include "backup/files/readers.h"

#include "base/context.h"
#include "base/path.h"
#include "state/names.h"

#define PRUNE "prune"
#define READ "read-"
#define PAUSE (200 * DRV_MS)

struct DrvPointLock {
    DrvStorage *storage;
    char *directory;
    DrvLock *lock; /* NULL for a reader that may not write */
};

static char *lock_directory(const DrvFileBackups *backups, const char *name)
{
    return drv_file_backups_path(backups, DRV_STATE_INSIDE, name, "");
}

static DrvPointLock *acquire(const DrvFileBackups *backups, const char *name, GError **error)
{
    DrvPointLock *self =
        DRV_NEW(DrvPointLock, .storage = backups->root.storage, .directory = lock_directory(backups, name));

    self->lock = drv_lock_acquire(self->storage, self->directory, error);
    return self;
}

/* A reader's directory has a name of its own, and would pile up. */
void drv_point_lock_release(DrvPointLock *self)
{
    DRV_GRACE_SCOPE();
    if (self->lock) {
        drv_lock_release(self->lock);
        if (drv_storage_can(self->storage, self->directory, DRV_CAP_DIRECTORIES))
            drv_storage_remove(self->storage, self->directory, DRV_ENTRY_DIRECTORY, NULL);
    }
    g_free(self->directory);
    g_free(self);
}

gboolean drv_point_lock_check(DrvPointLock *self, GError **error)
{
    return drv_lock_check(self->lock, error);
}

static gboolean wait_for_prune(const DrvFileBackups *backups, GError **error)
{
    g_autofree char *directory = lock_directory(backups, PRUNE);

    for (guint tries = 0; !drv_lock_expect_free(backups->root.storage, directory, error); tries++) {
        if (!drv_error_is(*error, DRV_ERROR_LOCKED))
            return FALSE;
        if (tries == 0)
            drv_warn("waiting for the prune of %s to end: %s", backups->url, (*error)->message);
        g_clear_error(error);
        if (!drv_sleep(MIN(tries + 1, 25) * PAUSE, error))
            return FALSE;
    }
    return TRUE;
}

DrvPointLock *drv_point_lock_for_reading(DrvFileBackups *backups, const char *id, GError **error)
{
    g_autofree char *name = g_strdup_printf(READ "%s-%08x%08x", id, g_random_int(), g_random_int());
    g_autoptr(GError) refusal = NULL;
    g_autoptr(DrvPointLock) self = acquire(backups, name, &refusal);

    if (!drv_proceed(error))
        return NULL;
    if (refusal)
        drv_warn("cannot lock the backups, so no prune should run meanwhile: %s", refusal->message);
    if (!drv_file_backups_list(backups, error))
        return NULL;
    if (refusal || g_strcmp0(id, drv_file_backups_newest(backups)) == 0) /* which every prune so far keeps */
        return g_steal_pointer(&self);
    return wait_for_prune(backups, error) && drv_file_backups_list(backups, error) ? g_steal_pointer(&self) : NULL;
}

DrvPointLock *drv_point_lock_for_pruning(const DrvFileBackups *backups, GError **error)
{
    g_autoptr(DrvPointLock) self = acquire(backups, PRUNE, error);

    g_prefix_error(error, "cannot prune %s: ", backups->url);
    return self->lock ? g_steal_pointer(&self) : NULL;
}

/* The directory of a reader that is just starting has no claim yet. That reader will see the prune. */
static void remove_if_dead(const DrvFileBackups *backups, const DrvEntry *directory)
{
    g_autoptr(GPtrArray) claims = drv_storage_list_all(directory->storage, directory->path, NULL);
    g_autoptr(GError) ignored = NULL;

    if (claims && claims->len > 0)
        drv_point_lock_release(acquire(backups, directory->name, &ignored));
}

GHashTable *drv_point_locks_find(const DrvFileBackups *backups, gboolean tidies, GError **error)
{
    g_autofree char *folder = lock_directory(backups, "");
    g_autoptr(GPtrArray) entries = drv_storage_list_all(backups->root.storage, folder, error);
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; entries && i < entries->len && !*error; i++) {
        const DrvEntry *entry = entries->pdata[i];
        g_autofree char *id = drv_text_capture("^" READ "(.+)-[0-9a-f]+\\z", entry->name);
        if (id && drv_lock_expect_free(entry->storage, entry->path, error) && tidies)
            remove_if_dead(backups, entry);
        if (drv_error_is(*error, DRV_ERROR_LOCKED)) {
            g_clear_error(error);
            g_hash_table_add(ids, g_steal_pointer(&id));
        }
    }
    g_prefix_error(error, "cannot tell who reads %s: ", backups->url);
    return *error ? NULL : g_steal_pointer(&ids);
}
