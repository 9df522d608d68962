#include "hbase/files/access.h"

#include "base/path.h"
#include "hbase/files/pending.h"

#define PERMISSIONS 0777

static guint32 mode_of(const DrvFolder *self, DrvEntryType type)
{
    return (self->group ? 0750 : 0700) & (type == DRV_ENTRY_DIRECTORY ? 0777 : 0666);
}

gboolean drv_folder_check_group(const DrvFolder *self, GError **error)
{
    if (!self->group || drv_storage_can(self->storage, self->path, DRV_CAP_ATTRIBUTES))
        return TRUE;
    drv_error_set(error, DRV_ERROR_USAGE, "--group is not supported on %s, which has no groups", self->storage->url);
    return drv_hint(error, "the bucket's policy says who may read there");
}

/* The directory and those of its parents that do not exist. */
static GPtrArray *find_missing(const DrvFolder *self, GError **error)
{
    g_autoptr(GPtrArray) missing = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = g_strdup(self->path);

    while (!g_str_equal(path, "/")) {
        g_autoptr(GError) local = NULL;
        g_autoptr(DrvEntry) entry = drv_storage_find(self->storage, path, &local);
        if (local)
            return drv_propagate_null(error, &local);
        if (entry)
            break;
        g_ptr_array_add(missing, path);
        path = drv_path_parent(path);
    }
    return g_steal_pointer(&missing);
}

static gboolean create(const DrvFolder *self, GError **error)
{
    if (!drv_storage_can(self->storage, self->path, DRV_CAP_ATTRIBUTES))
        return TRUE;
    g_autoptr(GPtrArray) missing = find_missing(self, error);
    if (!missing || missing->len == 0)
        return missing != NULL;
    if (!drv_storage_mkdir_mode(self->storage, self->path, 0700, error))
        return FALSE;
    for (guint i = 0; i < missing->len; i++) {
        if (!drv_storage_flush(self->storage, missing->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_folder_create(const DrvFolder *self, GError **error)
{
    return create(self, error) || drv_folder_prefix_error(self, "", error);
}

gboolean drv_folder_find_group(const DrvFolder *self, char **group, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvEntry) entry = drv_storage_can(self->storage, self->path, DRV_CAP_ATTRIBUTES)
                                    ? drv_storage_find(self->storage, self->path, &local)
                                    : NULL;

    *group = entry && (entry->mode & 057) == 050 ? g_strdup(entry->group) : NULL;
    return !local || drv_propagate(error, &local) || drv_folder_prefix_error(self, "", error);
}

/* Only what differs, since HDFS refuses even the present group to an owner who is not in it. A directory that its
 * group may write to was made so on purpose. */
static DrvAttributes changes_for(const DrvFolder *self, const DrvEntry *entry)
{
    guint32 mode = mode_of(self, entry->type);
    gboolean has_group = self->group && g_str_equal(entry->group, self->group);

    if (has_group && entry->type == DRV_ENTRY_DIRECTORY && !(entry->mode & 07))
        mode |= entry->mode & 020;
    return (DrvAttributes){.has_mode = (entry->mode & PERMISSIONS) != mode,
                           .mode = mode | (entry->mode & ~PERMISSIONS),
                           .group = has_group ? NULL : self->group};
}

/* Neither links nor locks. */
static gboolean add_shareable(const DrvEntry *entry, gpointer entries, G_GNUC_UNUSED GError **error)
{
    if (entry->type != DRV_ENTRY_OTHER && *entry->name != '.' && !drv_lock_is_claim(entry))
        g_ptr_array_add(entries, drv_entry_copy(entry));
    return TRUE;
}

static gboolean set_access(const DrvFolder *self, const DrvEntry *entry, GError **error) // NOLINT(misc-no-recursion)
{
    const DrvAttributes changes = changes_for(self, entry);

    if (!changes.has_mode && !changes.group)
        return TRUE;
    /* The directory comes last, so that the next run finishes what a killed one began. */
    if (self->group && entry->type == DRV_ENTRY_DIRECTORY) {
        g_autoptr(GPtrArray) children = g_ptr_array_new_with_free_func(g_free);
        if (!drv_storage_list(self->storage, entry->path, DRV_LIST_LINKS, add_shareable, children, error))
            return FALSE;
        for (guint i = 0; i < children->len; i++) {
            if (!set_access(self, children->pdata[i], error))
                return FALSE;
        }
    }
    /* The group first, so that the old one never has the new mode. */
    if (changes.group &&
        !drv_storage_set_attributes(self->storage, entry->path, &(DrvAttributes){.group = changes.group}, error))
        return FALSE;
    return drv_storage_set_attributes(self->storage, entry->path,
                                      &(DrvAttributes){.has_mode = TRUE, .mode = changes.mode}, error);
}

gboolean drv_folder_set_access(const DrvFolder *self, GError **error)
{
    if (!drv_storage_can(self->storage, self->path, DRV_CAP_ATTRIBUTES))
        return TRUE;
    g_autoptr(DrvEntry) entry = drv_storage_stat(self->storage, self->path, error);
    if (entry && set_access(self, entry, error))
        return TRUE;
    return drv_prefix(error, "cannot %s%s %s%s: ", self->group ? "share with " : "keep others out of",
                      self->group ?: "", self->storage->url, self->path);
}

gboolean drv_folder_provide_subfolders(const DrvFolder *self, const GPtrArray *names,
                                       gboolean (*should_remove)(const char *name), GError **error)
{
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = drv_path_join(self->path, names->pdata[i]);
        DrvFolder subfolder = *self;

        subfolder.path = path;
        if (!drv_folder_create(&subfolder, error) || !drv_folder_set_access(&subfolder, error))
            return FALSE;
        if (should_remove && !drv_folder_clear(&subfolder, should_remove, error))
            return FALSE;
        drv_folder_remove_pending(&subfolder, NULL); /* a store may not let us look for uploads */
    }
    return TRUE;
}

DrvAttributes drv_folder_file_attributes(const DrvFolder *self)
{
    gboolean inherits_group = drv_storage_can(self->storage, self->path, DRV_CAP_CLUSTER);

    if (!self->group)
        return (DrvAttributes){.mode_limit = mode_of(self, DRV_ENTRY_FILE)};
    return (DrvAttributes){
        .has_mode = TRUE, .mode = mode_of(self, DRV_ENTRY_FILE), .group = inherits_group ? NULL : self->group};
}

gboolean drv_folder_flush(const DrvFolder *self, GError **error)
{
    return drv_storage_flush(self->storage, self->path, error) || drv_folder_prefix_error(self, "", error);
}
