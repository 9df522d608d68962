#include "hbase/repository/manifest.h"

#include "base/path.h"
#include "backup/calendar.h"
#include "hbase/client/admin/grants.h"
#include "hbase/client/schema.h"
#include "hbase/repository/hfiles.h"
#include "hbase/snapshot/archive.h"

static const DrvFormat format = {"drover-hbase-backup", 3};

DrvBackupManifest *drv_backup_manifest_new(const DrvFolder *table_folder, const char *id)
{
    DrvBackupManifest *self = g_new0(DrvBackupManifest, 1);

    self->folder = (DrvFolder){.storage = table_folder->storage,
                               .path = drv_path_join(table_folder->path, id),
                               .lock = table_folder->lock,
                               .group = table_folder->group};
    self->id = g_strdup(id);
    self->splits = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    return self;
}

void drv_backup_manifest_free(DrvBackupManifest *self)
{
    g_free((char *)self->folder.path);
    g_free(self->id);
    g_free(self->parent);
    g_free(self->table);
    g_free(self->cluster);
    g_free(self->user);
    json_decref(self->schema);
    json_decref(self->family_rows);
    json_decref(self->grants);
    g_clear_pointer(&self->hfiles, g_ptr_array_unref);
    json_decref(self->namespace_settings);
    g_ptr_array_unref(self->splits);
    g_clear_pointer(&self->data, g_ptr_array_unref);
    g_clear_pointer(&self->index, g_ptr_array_unref);
    g_free(self);
}

static json_t *snapshot_to_json(const DrvBackupManifest *self)
{
    json_t *files = json_array();

    for (guint i = 0; i < self->hfiles->len; i++) {
        const DrvStoreFile *file = self->hfiles->pdata[i];
        json_array_append_new(files, json_pack("{s:s, s:I, s:I}", "path", file->path, "size", (json_int_t)file->size,
                                               "crc32c", (json_int_t)file->crc));
    }
    return json_pack("{s:I, s:o}", "bytes_stored", (json_int_t)self->bytes_stored, "files", files);
}

json_t *drv_backup_manifest_splits_to_json(const DrvBackupManifest *self)
{
    json_t *splits = json_array();

    for (guint i = 0; i < self->splits->len; i++) {
        g_autofree char *key = drv_key_escape(drv_slice_of_bytes(self->splits->pdata[i]));
        json_array_append_new(splits, json_string(key));
    }
    return splits;
}

gboolean drv_backup_manifest_save(const DrvBackupManifest *self, GError **error)
{
    json_t *splits = drv_backup_manifest_splits_to_json(self);
    g_autoptr(json_t) body =
        json_pack("{s:s, s:s?, s:s, s:s, s:o, s:b, s:b, s:b, s:I, s:I, s:I, s:I, s:I, s:O?, s:O, s:O, s:o, s:o, s:o}",
                  "id", self->id, "parent", self->parent, "table", self->table, "cluster", self->cluster, "user",
                  drv_json_text(self->user), "exact", self->is_exact, "empty_qualifiers", self->has_empty_qualifiers,
                  "history", self->has_history, "started", (json_int_t)self->started, "finished",
                  (json_int_t)self->finished, "rows", (json_int_t)self->rows, "rows_stored",
                  (json_int_t)self->rows_stored, "rows_deleted", (json_int_t)self->rows_deleted, "family_rows",
                  self->family_rows, "schema", self->schema, "namespace", self->namespace_settings, "splits", splits,
                  "data", drv_files_to_json(self->data), "index", drv_files_to_json(self->index));

    json_object_set(body, "grants", self->grants ?: json_null());
    json_object_set_new(body, "snapshot", self->hfiles ? snapshot_to_json(self) : json_null());
    return body ? drv_checked_json_save(&self->folder, DRV_MANIFEST_NAME, &format, body, error)
                : drv_fail(error, DRV_ERROR_FAILED, "cannot put the manifest into JSON");
}

static gboolean read_number(const json_t *document, const char *key, guint64 most, guint64 *number)
{
    const json_t *value = json_object_get(document, key);

    *number = json_integer_value(value);
    return json_is_integer(value) && *number <= most;
}

gboolean drv_backup_manifest_read_splits(DrvBackupManifest *self, const json_t *splits)
{
    DrvSlice last = {0};

    for (gsize i = 0; i < json_array_size(splits); i++) {
        g_ptr_array_add(self->splits, drv_key_unescape(json_string_value(json_array_get(splits, i)) ?: ""));
        DrvSlice key = drv_slice_of_bytes(self->splits->pdata[i]);
        if (drv_slice_compare(last, key) >= 0 || key.length > DRV_MAX_ROW_KEY)
            return FALSE;
        last = key;
    }
    return json_is_array(splits);
}

static gboolean read_snapshot(DrvBackupManifest *self, const json_t *snapshot)
{
    const json_t *files = json_object_get(snapshot, "files");
    const char *last = "";

    if (!snapshot || json_is_null(snapshot))
        return TRUE;
    self->hfiles = drv_store_files_new();
    for (gsize i = 0; i < json_array_size(files); i++) {
        const json_t *each = json_array_get(files, i);
        const char *path = drv_json_get_text(each, "path");
        guint64 size = 0, crc = 0;

        if (!path || !drv_store_file_path_is_valid(path) || strcmp(last, path) >= 0)
            return FALSE;
        if (!read_number(each, "size", G_MAXINT64, &size) || !read_number(each, "crc32c", G_MAXUINT32, &crc))
            return FALSE;
        g_ptr_array_add(self->hfiles, DRV_NEW(DrvStoreFile, g_strdup(path), size, TRUE, TRUE, crc));
        last = path;
    }
    return json_is_array(files) && !self->parent &&
           read_number(snapshot, "bytes_stored", G_MAXINT64, &self->bytes_stored);
}

static gboolean read_grants(DrvBackupManifest *self, json_t *grants)
{
    self->grants = json_is_null(grants) ? NULL : json_incref(grants);
    return !self->grants || drv_grants_are_valid(self->grants);
}

/* A parent is older than its child, so no chain can loop. */
static gboolean has_valid_parent(const DrvBackupManifest *self, const json_t *document)
{
    return self->parent ? drv_backup_id_time(self->parent) >= 0 && strcmp(self->parent, self->id) < 0
                        : json_is_null(json_object_get(document, "parent"));
}

gboolean drv_backup_manifest_read(DrvBackupManifest *self, json_t *document, GError **error)
{
    json_t *family_rows = json_object_get(document, "family_rows");

    self->version = (int)drv_json_get_number(document, "version");
    self->family_rows = json_is_object(family_rows) ? json_incref(family_rows) : NULL;
    self->has_history = drv_json_get_flag(document, "history");
    self->parent = g_strdup(drv_json_get_text(document, "parent"));
    self->table = g_strdup(drv_json_get_text(document, "table"));
    self->cluster = g_strdup(drv_json_get_text(document, "cluster"));
    self->user = g_strdup(drv_json_get_text(document, "user"));
    self->is_exact = drv_json_get_flag(document, "exact");
    self->has_empty_qualifiers = drv_json_get_flag(document, "empty_qualifiers");
    self->schema = json_incref(json_object_get(document, "schema"));
    self->namespace_settings = json_incref(json_object_get(document, "namespace"));
    self->data = drv_files_from_json(json_object_get(document, "data"));
    self->index = drv_files_from_json(json_object_get(document, "index"));

    if (g_strcmp0(drv_json_get_text(document, "id"), self->id) != 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it belongs to another backup");
    gboolean has_origin = self->table && self->cluster && self->user && has_valid_parent(self, document);
    gboolean has_schema = drv_schema_is_valid(self->schema) && drv_schema_settings_are_valid(self->namespace_settings);
    gboolean has_files =
        self->data && self->index && drv_backup_manifest_read_splits(self, json_object_get(document, "splits"));
    self->data_bytes = has_files ? drv_files_size(self->data) : 0;
    self->index_bytes = has_files ? drv_files_size(self->index) : 0;
    gboolean has_times = read_number(document, "started", DRV_LAST_TIME, (guint64 *)&self->started) &&
                         read_number(document, "finished", DRV_LAST_TIME, (guint64 *)&self->finished);
    gboolean has_counts = read_number(document, "rows", G_MAXINT64, &self->rows) &&
                          read_number(document, "rows_stored", G_MAXINT64, &self->rows_stored) &&
                          read_number(document, "rows_deleted", G_MAXINT64, &self->rows_deleted);
    gboolean describes_table = has_origin && has_schema, describes_backup = has_files && has_times && has_counts;
    gboolean has_later_members = read_snapshot(self, json_object_get(document, "snapshot")) &&
                                 read_grants(self, json_object_get(document, "grants"));
    return (describes_table && describes_backup && has_later_members) ||
           drv_fail(error, DRV_ERROR_MALFORMED, "a field is missing or not valid");
}

gboolean drv_backup_manifest_load(DrvBackupManifest *self, GError **error)
{
    g_autoptr(json_t) document = drv_checked_json_load(&self->folder, DRV_MANIFEST_NAME, &format, error);

    return document && drv_backup_manifest_read(self, document, error);
}

DrvKeyRange drv_backup_manifest_range(const DrvBackupManifest *self, guint index)
{
    return (DrvKeyRange){index > 0 ? drv_slice_of_bytes(self->splits->pdata[index - 1]) : (DrvSlice){0},
                         index < self->splits->len ? drv_slice_of_bytes(self->splits->pdata[index]) : (DrvSlice){0}};
}

guint64 drv_backup_manifest_size(const DrvBackupManifest *self)
{
    return drv_files_size(self->data) + drv_files_size(self->index) + self->bytes_stored;
}

guint64 drv_backup_manifest_hfile_bytes(const DrvBackupManifest *self)
{
    guint64 bytes = 0;

    for (guint i = 0; self->hfiles && i < self->hfiles->len; i++)
        bytes += ((const DrvStoreFile *)self->hfiles->pdata[i])->size;
    return bytes;
}

const char *drv_backup_manifest_kind(const DrvBackupManifest *self)
{
    if (self->hfiles)
        return "snapshot";
    return !self->parent ? "full" : self->is_exact ? "incremental" : "window";
}

gboolean drv_backup_manifest_expect_files(const DrvBackupManifest *self, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new();

    g_ptr_array_extend(files, self->data, NULL, NULL);
    g_ptr_array_extend(files, self->index, NULL, NULL);
    if (!drv_files_expect(&self->folder, files, error))
        return FALSE;

    const DrvLocation root = drv_hfiles_root(&self->folder);
    G_GNUC_UNUSED g_autofree char *path = root.path;
    return !self->hfiles || drv_archive_expect(&root, self->hfiles, error);
}
