#include "storage/storage.h"

#include "base/path.h"
#include "storage/listing_cache.h"

#define MAX_SMALL_DIRECTORY 100000

void drv_storage_free(DrvStorage *self)
{
    self->ops->free(self);
    g_clear_pointer(&self->conf, drv_conf_free);
    g_free(self->url);
    g_free(self);
}

DrvCaps drv_storage_caps(DrvStorage *self, const char *path)
{
    return self->ops->caps_at ? self->ops->caps_at(self, path) : self->ops->caps;
}

char *drv_storage_url(const DrvStorage *self, const char *path)
{
    return g_strconcat(self->url, path, NULL);
}

char *drv_storage_nesting(DrvStorage *outer, const char *outer_path, DrvStorage *inner, const char *inner_path)
{
    g_auto(GStrv) outer_names = drv_storage_identify(outer, outer_path);
    g_auto(GStrv) inner_names = drv_storage_identify(inner, inner_path);

    for (char **outer_name = outer_names; *outer_name; outer_name++) {
        for (char **inner_name = inner_names; *inner_name; inner_name++) {
            if (drv_path_below(*outer_name, *inner_name))
                return g_strdup(drv_path_below(*outer_name, *inner_name));
        }
    }
    return NULL;
}

GStrv drv_storage_one_name(char *name)
{
    GStrv names = g_new0(char *, 2);

    names[0] = name;
    return names;
}

GStrv drv_storage_identify(DrvStorage *self, const char *path)
{
    return self->ops->identify(self, path);
}

DrvEntry *drv_storage_stat(DrvStorage *self, const char *path, GError **error)
{
    DrvEntry *entry = self->ops->stat(self, path, error);

    if (entry)
        entry->storage = self;
    return entry;
}

DrvEntry *drv_storage_find(DrvStorage *self, const char *path, GError **error)
{
    g_autoptr(GError) local = NULL;
    DrvEntry *entry = drv_storage_stat(self, path, &local);

    if (local && !drv_error_is_absence(local))
        g_propagate_error(error, g_steal_pointer(&local));
    return entry;
}

DrvEntry *drv_storage_find_file(DrvStorage *self, const char *path, GError **error)
{
    g_autoptr(GError) local = NULL;
    DrvEntry *entry = (self->ops->stat_file ?: self->ops->stat)(self, path, &local);

    if (entry)
        entry->storage = self;
    else if (!drv_error_is_absence(local))
        g_propagate_error(error, g_steal_pointer(&local));
    return entry;
}

gboolean drv_storage_expect_inside(DrvStorage *self, const char *root, const char *path, GError **error)
{
    if (!drv_storage_can(self, root, DRV_CAP_LINKS))
        return TRUE;
    g_autofree char *whole = drv_path_join(root, path);
    g_auto(GStrv) outer = drv_storage_identify(self, root);
    g_auto(GStrv) inner = drv_storage_identify(self, whole);
    return g_strcmp0(drv_path_below(*outer, *inner), path) == 0 ||
           drv_fail(error, DRV_ERROR_FAILED, "the way to it leads through a symbolic link");
}

typedef struct {
    DrvStorage *storage;
    DrvListVisit visit;
    gpointer data;
} Visitor;

static gboolean screen_name(const DrvEntry *entry, gpointer data, GError **error)
{
    const Visitor *visitor = data;
    DrvEntry screened = *entry;

    screened.storage = visitor->storage;
    if (!drv_path_is_name(entry->name)) {
        screened.type = DRV_ENTRY_OTHER;
        screened.problem = entry->problem ?: "its name has a step that is empty, \".\" or \"..\"";
    }
    return visitor->visit(&screened, visitor->data, error);
}

gboolean drv_storage_list(DrvStorage *self, const char *path, DrvListMode mode, DrvListVisit visit, gpointer data,
                          GError **error)
{
    return self->ops->list(self, path, mode, screen_name, &(Visitor){self, visit, data}, error);
}

gboolean drv_listing_cache_list(DrvListingCache *self, const char *path, DrvListVisit visit, gpointer data,
                                GError **error)
{
    return self->list(self, path, screen_name, &(Visitor){self->storage, visit, data}, error);
}

static gboolean collect(const DrvEntry *entry, gpointer data, GError **error)
{
    GPtrArray *entries = data;

    g_ptr_array_add(entries, drv_entry_copy(entry));
    if (entries->len <= MAX_SMALL_DIRECTORY)
        return TRUE;
    g_autofree char *directory = drv_path_parent(entry->path);
    return drv_fail(error, DRV_ERROR_FAILED, "%s%s has more than %d entries", entry->storage->url, directory,
                    MAX_SMALL_DIRECTORY);
}

GPtrArray *drv_storage_list_all(DrvStorage *self, const char *path, GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) local = NULL;

    if (drv_storage_list(self, path, DRV_LIST_LINKS, collect, entries, &local) ||
        drv_error_is(local, DRV_ERROR_NOT_FOUND))
        return g_steal_pointer(&entries);
    return drv_propagate_null(error, &local);
}

static gboolean stop_at_first(G_GNUC_UNUSED const DrvEntry *entry, G_GNUC_UNUSED gpointer data, GError **error)
{
    return drv_fail(error, DRV_ERROR_EXISTS, "Directory is not empty");
}

gboolean drv_storage_is_empty(DrvStorage *self, const char *path, GError **error)
{
    g_autoptr(GError) local = NULL;

    return drv_storage_list(self, path, DRV_LIST_LINKS, stop_at_first, NULL, &local) ||
           (!drv_error_is(local, DRV_ERROR_EXISTS) && drv_propagate(error, &local));
}

gboolean drv_storage_mkdir(DrvStorage *self, const char *path, GError **error)
{
    return drv_storage_mkdir_mode(self, path, 0777, error);
}

gboolean drv_storage_mkdir_mode(DrvStorage *self, const char *path, guint32 mode, GError **error)
{
    return self->ops->mkdir(self, path, mode, error);
}

gboolean drv_storage_remove(DrvStorage *self, const char *path, DrvEntryType type, GError **error)
{
    return self->ops->remove(self, path, type, error);
}

void drv_storage_remove_files(DrvStorage *self, const char *const *paths, guint count, GError **errors)
{
    guint batch = self->ops->remove_files ? self->ops->remove_batch : 1;

    for (guint i = 0; i < count; i += batch) {
        if (self->ops->remove_files)
            self->ops->remove_files(self, paths + i, MIN(batch, count - i), errors + i);
        else
            drv_storage_remove(self, paths[i], DRV_ENTRY_FILE, &errors[i]);
    }
}

DrvReader *drv_storage_open(DrvStorage *self, const DrvEntry *entry, GError **error)
{
    DrvReader *reader = self->ops->open(self, entry, error);

    if (!reader)
        return NULL;
    reader->entry->storage = reader->entry->storage ?: self;
    reader->has_known_crc = (entry->flags & DRV_HAS_KNOWN_CRC) != 0;
    reader->known_crc = entry->crc;
    if (!reader->has_known_crc || reader->entry->size == entry->size)
        return reader;
    drv_error_set(error, DRV_ERROR_FAILED,
                  "it is damaged: it has %" G_GUINT64_FORMAT " bytes, but had %" G_GUINT64_FORMAT " when it was stored",
                  reader->entry->size, entry->size);
    drv_reader_free(reader);
    return NULL;
}

DrvWriter *drv_storage_create(DrvStorage *self, const DrvWriteSpec *spec, GError **error)
{
    return self->ops->create(self, spec, error);
}

DrvWriter *drv_storage_resume(DrvStorage *self, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error)
{
    DrvWriteSpec resumed = *spec;

    if (handle->size != spec->size || handle->part_size == 0)
        return drv_fail_null(error, DRV_ERROR_NOT_FOUND, "nothing of this file was written");
    resumed.temp_name = handle->temp_name;
    return self->ops->resume(self, &resumed, handle, error);
}

gboolean drv_storage_discard(DrvStorage *self, const char *path, const DrvHandle *handle, gint64 started,
                             GError **error)
{
    return self->ops->discard(self, path, handle, started, error);
}

DrvLockFile *drv_storage_create_lock_file(DrvStorage *self, const char *path, const char *holder, GError **error)
{
    return self->ops->create_lock_file(self, path, holder, error);
}

gboolean drv_storage_read_lock_file(DrvStorage *self, const char *path, DrvLockFileState *state, GError **error)
{
    *state = (DrvLockFileState){0};
    return self->ops->read_lock_file(self, path, state, error);
}

gboolean drv_storage_recorded_mtime(DrvStorage *self, const DrvEntry *entry, gint64 *mtime, GError **error)
{
    *mtime = entry->mtime;
    return !self->ops->recorded_mtime || self->ops->recorded_mtime(self, entry, mtime, error);
}

DrvAttributes *drv_storage_get_attributes(const DrvEntry *entry, DrvKeep kinds, GError **error)
{
    gboolean has_all = drv_storage_can(entry->storage, entry->path, DRV_CAP_ATTRIBUTES);
    gboolean is_file = entry->type == DRV_ENTRY_FILE;
    DrvAttributes known = {
        .has_mtime = has_all || is_file,
        .has_atime = has_all && entry->atime > 0,
        .has_mode = has_all,
        .mtime = entry->mtime,
        .atime = entry->atime,
        .mode = entry->mode,
        .owner = drv_text_if_any(entry->owner),
        .group = drv_text_if_any(entry->group),
        .replication = entry->flags & DRV_IS_STRIPED ? 0 : entry->replication,
        .block_size = entry->block_size,
        .erasure_policy = drv_text_if_any(entry->erasure_policy),
    };

    drv_attributes_restrict(&known, kinds);
    return entry->storage->ops->get_attributes ? entry->storage->ops->get_attributes(entry, kinds, known, error)
                                               : drv_attributes_copy(&known);
}

gboolean drv_storage_plain_mode(const DrvEntry *entry, guint32 *mode, GError **error)
{
    DrvStorage *storage = entry->storage;

    *mode = drv_storage_can(storage, entry->path, DRV_CAP_ATTRIBUTES) ? entry->mode & 01777 : 0777;
    if (!storage->ops->get_acl || !(*mode & 077))
        return TRUE;
    g_autoptr(GArray) acl = storage->ops->get_acl(entry, error);
    if (acl)
        *mode = drv_acl_plain_mode(acl, *mode);
    return acl != NULL;
}

gboolean drv_storage_is_open(const DrvEntry *entry, gboolean *is_open, GError **error)
{
    *is_open = FALSE;
    return !entry->storage->ops->is_open || entry->storage->ops->is_open(entry, is_open, error);
}

gboolean drv_storage_flush_changes(DrvStorage *self, GError **error)
{
    return !self->ops->flush_changes || self->ops->flush_changes(self, error);
}

gboolean drv_storage_flush_tree(DrvStorage *self, const char *path, GError **error)
{
    return !self->ops->flush_tree || self->ops->flush_tree(self, path, error);
}

gboolean drv_storage_close_abandoned(DrvStorage *self, const char *path, GError **error)
{
    return !self->ops->close_abandoned || self->ops->close_abandoned(self, path, error);
}

gboolean drv_storage_flush(DrvStorage *self, const char *path, GError **error)
{
    return !self->ops->flush || self->ops->flush(self, path, error);
}

gboolean drv_storage_is_in_snapshot(DrvStorage *self, const char *path)
{
    return drv_storage_can(self, path, DRV_CAP_SNAPSHOTS) && strstr(path, "/.snapshot/");
}

gboolean drv_storage_is_raw(DrvStorage *self, const char *path)
{
    return drv_storage_can(self, path, DRV_CAP_CLUSTER) && drv_path_below("/.reserved/raw", path);
}

gboolean drv_storage_abort_idle(DrvStorage *self, const char *directory, gint64 idle, DrvPendingCount *count,
                                GError **error)
{
    return !self->ops->abort_idle || self->ops->abort_idle(self, directory, idle, count, error);
}

gboolean drv_storage_copies_from(DrvStorage *self, DrvStorage *from)
{
    return self->ops == from->ops && (self->ops->caps & DRV_CAP_SERVER_COPY) && self->ops->copies_from(self, from);
}

static gboolean require(DrvStorage *self, const char *path, DrvCaps cap, const char *what, GError **error)
{
    return drv_storage_can(self, path, cap) || drv_fail(error, DRV_ERROR_UNSUPPORTED, "this store has no %s", what);
}

gboolean drv_storage_rename(DrvStorage *self, const char *from, const char *to, GError **error)
{
    return require(self, from, DRV_CAP_RENAME, "rename", error) && self->ops->rename(self, from, to, TRUE, error);
}

gboolean drv_storage_move(DrvStorage *self, const char *from, const char *to, GError **error)
{
    return require(self, from, DRV_CAP_RENAME, "rename", error) && self->ops->rename(self, from, to, FALSE, error);
}

DrvWriter *drv_storage_append(DrvStorage *self, const DrvWriteSpec *spec, GError **error)
{
    return require(self, spec->path, DRV_CAP_APPEND, "append", error) ? self->ops->append(self, spec, error) : NULL;
}

DrvWriter *drv_storage_join(DrvStorage *self, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error)
{
    return require(self, spec->path, DRV_CAP_SHARED_PARTS, "share the parts of a file", error)
               ? self->ops->join(self, spec, handle, error)
               : NULL;
}

gboolean drv_storage_concat(DrvStorage *self, const char *path, const char *const *sources, GError **error)
{
    return require(self, path, DRV_CAP_CONCAT, "concat", error) && self->ops->concat(self, path, sources, error);
}

gboolean drv_storage_copy(DrvStorage *self, DrvStorage *from, const DrvEntry *source, guint32 crc,
                          const DrvWriteSpec *spec, GError **error)
{
    return require(self, spec->path, DRV_CAP_SERVER_COPY, "server-side copy", error) &&
           self->ops->copy(self, from, source, crc, spec, error);
}

const char *drv_storage_class_name(const DrvEntry *entry, GError **error)
{
    DrvStorage *self = entry->storage;

    return require(self, entry->path, DRV_CAP_STORAGE_CLASSES, "storage classes", error)
               ? self->ops->class_name(self, entry, error)
               : NULL;
}

gboolean drv_storage_checksum(DrvStorage *self, const DrvEntry *entry, guint32 *crc, GError **error)
{
    return require(self, entry->path, DRV_CAP_CHECKSUM, "stored checksums", error) &&
           self->ops->checksum(self, entry, crc, error);
}

gboolean drv_storage_prefix_checksum(DrvStorage *self, const DrvEntry *entry, guint64 length, guint32 *crc,
                                     GError **error)
{
    return self->ops->prefix_checksum ? self->ops->prefix_checksum(self, entry, length, crc, error)
                                      : drv_fail(error, DRV_ERROR_UNSUPPORTED, "this store has no checksum of a part");
}

gboolean drv_storage_set_attributes(DrvStorage *self, const char *path, const DrvAttributes *attributes, GError **error)
{
    return require(self, path, DRV_CAP_ATTRIBUTES, "attributes", error) &&
           self->ops->set_attributes(self, path, attributes, error);
}

gboolean drv_storage_snapshot(DrvStorage *self, DrvSnapshotAction action, const char *path, const char *name,
                              GError **error)
{
    return require(self, path, DRV_CAP_SNAPSHOTS, "snapshots", error) &&
           self->ops->snapshot(self, action, path, name, error);
}

gboolean drv_storage_trash(DrvStorage *self, const char *path, GError **error)
{
    return require(self, path, DRV_CAP_TRASH, "trash", error) && self->ops->trash(self, path, error);
}
