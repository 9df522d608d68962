#include "hbase/backup/catalog.h"

#include "base/path.h"
#include "backup/calendar.h"
#include "hbase/report_rows.h"
#include "hbase/repository/hfiles.h"
#include "hbase/snapshot/archive.h"

/* No one has counted its rows. */
static void print_snapshot(DrvReport *report, const char *name, const DrvBackupManifest *manifest, json_t *fields)
{
    guint64 bytes = drv_backup_manifest_hfile_bytes(manifest);
    g_autofree char *size = drv_format_size(bytes), *stored = drv_format_size(drv_backup_manifest_size(manifest));

    json_object_update_new(fields,
                           json_pack("{s:n, s:n, s:n, s:I, s:I}", "rows", "rows_stored", "rows_deleted", "store_files",
                                     (json_int_t)manifest->hfiles->len, "store_file_bytes", (json_int_t)bytes));
    drv_report_result(report, name, fields, "%s  %s  %-11s  %u store files (%s)  %s", manifest->table, manifest->id,
                      drv_backup_manifest_kind(manifest), manifest->hfiles->len, size, stored);
}

void drv_catalog_print(DrvReport *report, const char *name, const DrvBackupManifest *manifest)
{
    guint64 bytes = drv_backup_manifest_size(manifest);
    g_autofree char *started = drv_time_format(manifest->started), *finished = drv_time_format(manifest->finished);
    g_autofree char *size = drv_format_size(bytes);
    json_t *fields = json_pack("{s:s, s:s, s:s, s:b, s:s?, s:s, s:s, s:I, s:I, s:I, s:I}", "table", manifest->table,
                               "id", manifest->id, "kind", drv_backup_manifest_kind(manifest), "exact",
                               manifest->is_exact, "parent", manifest->parent, "started", started, "finished", finished,
                               "rows", (json_int_t)manifest->rows, "rows_stored", (json_int_t)manifest->rows_stored,
                               "rows_deleted", (json_int_t)manifest->rows_deleted, "bytes", (json_int_t)bytes);

    if (manifest->hfiles) {
        print_snapshot(report, name, manifest, fields);
        return;
    }
    drv_report_result(report, name, fields,
                      "%s  %s  %-11s  %" G_GUINT64_FORMAT " rows (%" G_GUINT64_FORMAT " stored, %" G_GUINT64_FORMAT
                      " deleted)  %s%s",
                      manifest->table, manifest->id, drv_backup_manifest_kind(manifest), manifest->rows,
                      manifest->rows_stored, manifest->rows_deleted, size, manifest->is_exact ? "" : "  inexact");
}

typedef struct {
    DrvHbaseJob *job;
    const DrvCatalogWalk *walk;
    const DrvLocation *root;
    guint tables_done; /* without those that have no backup */
} Walking;

static gboolean visit_table(const char *table, gpointer data, GError **error)
{
    Walking *self = data;
    g_autoptr(DrvRepository) repo = drv_repository_open(self->root, table, FALSE, error);

    if (!repo)
        return FALSE;
    if (repo->ids->len == 0) {
        drv_warn("%s%s holds no finished backup", repo->folder.storage->url, repo->folder.path);
        return TRUE;
    }
    /* Only now: a lock would leave a folder in what may be no repository at all. */
    if (self->walk->locks) {
        drv_repository_free(repo);
        repo = drv_repository_open(self->root, table, TRUE, error);
    }
    gboolean ok = repo && self->walk->task(self->job, repo, self->walk->data, error);
    self->tables_done += ok;
    return ok;
}

gboolean drv_catalog_walk(DrvHbaseJob *job, const DrvCatalogWalk *walk, GError **error)
{
    g_auto(DrvLocation) root = {0};
    Walking self = {.job = job, .walk = walk, .root = &root};

    if (!drv_location_open(&root, walk->url, DRV_BARE_IS_LOCAL, job->conf, error))
        return FALSE;
    g_autoptr(GPtrArray) tables = drv_repository_list_tables(&root, error);
    gboolean ok =
        tables && drv_hbase_job_each_table(job, tables, walk->selector, walk->verb, visit_table, &self, error);
    job->tables = self.tables_done;
    if (!ok || self.tables_done > 0)
        return ok;
    drv_error_set(error, DRV_ERROR_NOT_FOUND, "%s%s holds no finished backup of %s", root.storage->url, root.path,
                  walk->selector ?: "any table");
    return drv_hint(error, "give the URL that the backup had after --to");
}

/* The path is relative to the root: NAMESPACE/TABLE/ID/NAME. */
static void report_damage(DrvReport *report, const char *backup_path, const char *name, const GError *error)
{
    g_autofree char *folder = drv_backup_relative_path(backup_path), *path = drv_path_join(folder, name);
    const char *kind = drv_error_is(error, DRV_ERROR_NOT_FOUND) ? "missing" : "damaged";

    report->differences++;
    report->event(&(DrvEvent){.type = DRV_EVENT_DIFFERENCE, .name = kind, .path = path, .message = error->message},
                  report->data);
}

/* One of the two files. */
typedef struct {
    const DrvFolder *folder;
    const DrvFile *file;
    const DrvStoreFile *hfile;
} Item;

typedef struct {
    DrvHbaseJob *job;
    GArray *items;
    gboolean reports, trusts_store;
} Checking;

static void count_sound(DrvHbaseJob *job, guint64 size)
{
    job->files++;
    job->bytes += size;
    drv_hbase_job_advance(job, size);
}

static gboolean check_store_file(const Checking *self, const Item *item, GError **error)
{
    const DrvLocation root = drv_hfiles_root(item->folder);
    G_GNUC_UNUSED g_autofree char *root_path = root.path;
    g_autofree char *name = drv_path_join(DRV_HBASE_ARCHIVE, item->hfile->path);
    g_autoptr(GError) local = NULL;

    if (drv_hfiles_check(&root, item->hfile, !self->trusts_store, &local)) {
        count_sound(self->job, item->hfile->size);
        if (self->reports)
            drv_hbase_report_store_file(self->job->report, DRV_FILES_VERIFIED, item->folder, item->hfile);
        return TRUE;
    }
    if (!self->reports || !drv_is_damage(local))
        return drv_propagate(error, &local) || drv_prefix(error, "%s%s/%s: ", root.storage->url, root.path, name);
    report_damage(self->job->report, root.path, name, local);
    return TRUE;
}

static gboolean check_file(guint index, gpointer data, GError **error)
{
    const Checking *self = data;
    const Item *item = &g_array_index(self->items, Item, index);
    g_autoptr(GError) local = NULL;

    if (item->hfile)
        return check_store_file(self, item, error);
    const DrvReadBuffers buffers = {DRV_HBASE_READ_BUFFER, self->job->spare.for_files + self->job->spare.for_hbase};
    g_autoptr(DrvFileReader) reader = drv_file_reader_open(item->folder, item->file, buffers, &local);
    if (reader && drv_file_reader_drain(reader, &local)) {
        count_sound(self->job, item->file->size);
        g_autofree char *folder = drv_backup_relative_path(item->folder->path);
        if (self->reports)
            drv_hbase_report_file(self->job->report, DRV_FILES_VERIFIED, folder, item->file);
        return TRUE;
    }
    if (!self->reports || !drv_is_damage(local))
        return drv_propagate(error, &local) || drv_folder_prefix_error(item->folder, item->file->name, error);
    report_damage(self->job->report, item->folder->path, item->file->name, local);
    return TRUE;
}

static gboolean holds_any(const DrvFile *file, const GArray *ranges)
{
    for (guint i = 0; i < ranges->len; i++) {
        DrvKeyRange range = g_array_index(ranges, DrvKeyRange, i);
        if (drv_slice_compare(drv_slice_of_bytes(file->last), range.start) >= 0 &&
            drv_key_is_before(drv_slice_of_bytes(file->first), range.end))
            return TRUE;
    }
    return FALSE;
}

/* NULL `ranges` are all keys. */
static void add_files(GArray *items, const DrvBackupManifest *manifest, const GArray *ranges)
{
    const GPtrArray *lists[] = {manifest->data, manifest->index};

    for (gsize i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (guint j = 0; j < lists[i]->len; j++) {
            if (!ranges || holds_any(lists[i]->pdata[j], ranges))
                g_array_append_vals(items, &(Item){&manifest->folder, lists[i]->pdata[j], NULL}, 1);
        }
    }
}

static gboolean check_items(Checking checking, GError **error)
{
    return drv_hbase_job_parallel(checking.job, checking.items->len, 0, check_file, &checking, error);
}

gboolean drv_catalog_check_files(DrvHbaseJob *job, const GPtrArray *manifests, gboolean reports, GError **error)
{
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(Item));
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < manifests->len; i++) {
        const DrvBackupManifest *manifest = manifests->pdata[i];
        add_files(items, manifest, NULL);
        for (guint j = 0; manifest->hfiles && j < manifest->hfiles->len; j++) {
            const DrvStoreFile *file = manifest->hfiles->pdata[j];
            if (g_hash_table_add(seen, g_strdup_printf("%08x %s", file->crc, file->path))) /* backups share them */
                g_array_append_vals(items, &(Item){&manifest->folder, NULL, file}, 1);
        }
    }
    return check_items((Checking){job, items, .reports = reports}, error);
}

gboolean drv_catalog_check_ranges(DrvHbaseJob *job, const GPtrArray *chain, const GArray *ranges, GError **error)
{
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(Item));

    for (guint i = 0; i < chain->len; i++)
        add_files(items, chain->pdata[i], ranges);
    return check_items((Checking){.job = job, .items = items}, error);
}

gboolean drv_catalog_check_store_files(DrvHbaseJob *job, const DrvBackupManifest *manifest, const GPtrArray *files,
                                       GError **error)
{
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(Item));

    for (guint i = 0; i < files->len; i++)
        g_array_append_vals(items, &(Item){&manifest->folder, NULL, files->pdata[i]}, 1);
    return check_items((Checking){job, items, .trusts_store = TRUE}, error);
}

/* Adds the manifest to `sound`, or reports it as a difference. */
static gboolean check_manifest(DrvHbaseJob *job, DrvRepository *repo, const char *id, GPtrArray *sound, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autofree char *path = drv_path_join(repo->folder.path, id);
    const DrvBackupManifest *manifest = drv_repository_load(repo, id, &local);

    if (!manifest && !drv_is_damage(local))
        return drv_propagate(error, &local) || drv_folder_prefix_error(&repo->folder, id, error);
    if (!manifest) {
        report_damage(job->report, path, DRV_MANIFEST_NAME, local);
        return TRUE;
    }
    job->backups++;
    g_ptr_array_add(sound, (gpointer)manifest);
    if (manifest->parent && !drv_repository_find(repo, manifest->parent, NULL)) {
        g_autofree char *parent_path = drv_path_join(repo->folder.path, manifest->parent);
        drv_error_set(&local, DRV_ERROR_NOT_FOUND, "backup %s builds on it", id);
        report_damage(job->report, parent_path, DRV_MANIFEST_NAME, local);
    }
    return TRUE;
}

static gboolean list_or_verify(DrvHbaseJob *job, DrvRepository *repo, gconstpointer verifies, GError **error)
{
    g_autoptr(GPtrArray) sound = g_ptr_array_new();

    drv_repository_preload(repo, 0, repo->ids->len);
    for (guint i = 0; i < repo->ids->len; i++) {
        if (!check_manifest(job, repo, repo->ids->pdata[i], sound, error))
            return FALSE;
    }
    if (*(const gboolean *)verifies)
        return drv_catalog_check_files(job, sound, TRUE, error);
    for (guint i = 0; i < sound->len; i++) {
        drv_catalog_print(job->report, "backup", sound->pdata[i]);
        job->bytes += drv_backup_manifest_size(sound->pdata[i]);
    }
    return TRUE;
}

gboolean drv_hbase_list(DrvHbaseJob *job, const char *url, const char *selector, gboolean verifies, GError **error)
{
    return drv_catalog_walk(
        job, &(DrvCatalogWalk){url, selector, verifies ? "verify" : "list", FALSE, list_or_verify, &verifies}, error);
}
