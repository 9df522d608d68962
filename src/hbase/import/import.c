#include "hbase/import/import.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hbase/client/write/mutator.h"
#include "hbase/export/export_folder.h"
#include "hbase/import/read_back.h"
#include "hbase/report_rows.h"

#define RENAMES "HBASE_IMPORTER_RENAME_CFS"
#define DURABILITY "import.wal.durability"

typedef struct {
    DrvHbaseJob *job;
    DrvHbaseTable *table;
    DrvDurability durability;
    GPtrArray *renames; /* old, new, old, new, … */
    GArray *families;   /* the table's */
    json_t *schema;
    char *path;
    DrvFolder folder;
    GPtrArray *files;
    gboolean is_writing;
} Import;

static void import_clear(Import *self)
{
    g_clear_pointer(&self->table, drv_hbase_table_free);
    g_clear_pointer(&self->renames, g_ptr_array_unref);
    g_clear_pointer(&self->families, g_array_unref);
    g_clear_pointer(&self->files, g_ptr_array_unref);
    json_decref(self->schema);
    g_free(self->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Import, import_clear)

static gboolean refuse_java(DrvConf *conf, GError **error)
{
    static const char *const keys[] = {"import.filter.class", "import.filter.args", "import.bulk.output",
                                       "import.bulk.hasLargeResult"};

    for (gsize i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (drv_conf_get(conf, keys[i]))
            return drv_fail(error, DRV_ERROR_USAGE, "%s is not supported: it needs HBase's Java classes", keys[i]);
    }
    return TRUE;
}

static gboolean read_renames(Import *self, GError **error)
{
    g_auto(GStrv) pairs = g_strsplit(drv_conf_get(self->job->conf, RENAMES) ?: "", ",", -1);

    self->renames = g_ptr_array_new_with_free_func(g_free);
    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) names = g_strsplit(g_strstrip(*pair), ":", -1);
        if (*names && (g_strv_length(names) != 2 || !*g_strstrip(names[0]) || !*g_strstrip(names[1])))
            return drv_fail(error, DRV_ERROR_USAGE, RENAMES " takes OLD:NEW,..., not \"%s\"", *pair);
        for (char **name = names; *name; name++)
            g_ptr_array_add(self->renames, g_strdup(*name));
    }
    return TRUE;
}

static gboolean read_durability(Import *self, GError **error)
{
    static const char *const names[] = {"USE_DEFAULT", "SKIP_WAL", "ASYNC_WAL", "SYNC_WAL", "FSYNC_WAL"};
    const char *name = drv_conf_get(self->job->conf, DURABILITY) ?: names[DRV_WAL_DEFAULT];

    for (self->durability = 0; self->durability < G_N_ELEMENTS(names); self->durability++) {
        if (g_ascii_strcasecmp(name, names[self->durability]) == 0)
            return TRUE;
    }
    return drv_fail(error, DRV_ERROR_USAGE,
                    DURABILITY " must be USE_DEFAULT, SKIP_WAL, ASYNC_WAL, SYNC_WAL or FSYNC_WAL");
}

static gboolean read_settings(Import *self, GError **error)
{
    return refuse_java(self->job->conf, error) && read_renames(self, error) && read_durability(self, error);
}

static gboolean find_files(Import *self, const DrvLocation *place, GError **error)
{
    g_autoptr(DrvEntry) entry = drv_storage_stat(place->storage, place->path, error);

    if (!entry)
        return drv_prefix(error, "%s%s: ", place->storage->url, place->path);
    self->path = entry->type == DRV_ENTRY_DIRECTORY ? g_strdup(place->path) : drv_path_parent(place->path);
    self->folder = (DrvFolder){.storage = place->storage, .path = self->path};
    if (entry->type == DRV_ENTRY_DIRECTORY) {
        self->files = drv_export_folder_list(&self->folder, self->job->conf, error);
    } else {
        self->files = drv_files_new();
        drv_files_add(self->files, drv_path_name(place->path), entry->size);
    }
    return self->files != NULL;
}

static DrvSlice renamed(const Import *self, DrvSlice family)
{
    for (guint i = self->renames->len; i > 0; i -= 2) {
        if (drv_slice_equal(family, drv_slice_of_text(self->renames->pdata[i - 2])))
            return drv_slice_of_text(self->renames->pdata[i - 1]);
    }
    return family;
}

static gboolean expect_family(const Import *self, DrvSlice family, GError **error)
{
    if (drv_families_find(self->families, family))
        return TRUE;
    g_autofree char *name = drv_key_describe(family);
    drv_error_set(error, DRV_ERROR_FAILED, "the table has no family %s", name);
    return drv_hint(error, "add the family, or give it another name with -D " RENAMES "=OLD:NEW");
}

typedef struct {
    const Import *import;
    DrvMutator *mutator; /* NULL while the files are only checked */
    DrvReadBack *read_back;
    GByteArray *row;
    guint64 rows, cells;
} Reading;

static gboolean flush_and_read_back(const Reading *self, GError **error)
{
    return drv_mutator_flush(self->mutator, error) && drv_read_back_check(self->read_back, error);
}

static gboolean take_cell(const DrvCell *found, gpointer data, GError **error)
{
    Reading *self = data;
    DrvCell cell = *found;
    gboolean starts_row = drv_key_update(self->row, cell.row);

    cell.family = renamed(self->import, cell.family);
    self->rows += starts_row;
    self->cells++;
    if (!expect_family(self->import, cell.family, error))
        return FALSE;
    if (!self->mutator)
        return TRUE;
    if (starts_row && drv_read_back_is_full(self->read_back) && !flush_and_read_back(self, error))
        return FALSE;
    drv_read_back_add(self->read_back, &cell);
    return drv_mutator_add(self->mutator, &cell, error);
}

static gboolean import_file(const DrvWorkItem *item, gpointer data, GError **error)
{
    const Import *self = data;
    g_autofree char *name = drv_json_get_name(item->input, "name");
    const DrvFile file = {.name = name,
                          .size = drv_json_count(item->input, "size"),
                          .sha256 = (char *)drv_json_get_text(item->input, "sha256")};
    DrvHbaseJob *job = self->job;
    g_autoptr(DrvMutator) mutator =
        self->is_writing ? drv_mutator_new(self->table, self->durability, &job->rate, job->spare.for_hbase) : NULL;
    g_autoptr(GByteArray) row = g_byte_array_new();
    g_autoptr(DrvReadBack) read_back = drv_read_back_new(job, self->table, self->families);
    const DrvReadBuffers buffers = {DRV_HBASE_READ_BUFFER, job->spare.for_files};
    Reading reading = {.import = self, .mutator = mutator, .read_back = read_back, .row = row};
    g_autoptr(DrvPartReader) reader =
        drv_part_reader_open(item->folder, &file, buffers, DRV_CELLS_PUTS_FIRST, take_cell, &reading, error);
    gsize consumed = 1;
    gboolean ok = reader != NULL;

    while (ok && consumed > 0) {
        ok = drv_part_reader_step(reader, &consumed, error);
        job->report->bytes_done += consumed;
    }
    if (!ok || (mutator && !flush_and_read_back(&reading, error)))
        return drv_folder_prefix_error(item->folder, name, error);
    if (mutator || job->dry_run) {
        job->rows += reading.rows;
        job->cells += reading.cells;
        job->files++;
        job->files_unverified += !file.sha256;
        job->bytes += file.size;
    }
    return TRUE;
}

static gboolean read_all(Import *self, GError **error)
{
    g_autoptr(json_t) items = json_array();
    g_autoptr(json_t) description = json_pack("{s:s, s:O, s:b}", "table", self->table->name, "schema", self->schema,
                                              "is_writing", self->is_writing);
    for (guint i = 0; i < self->files->len; i++) {
        const DrvFile *file = self->files->pdata[i];
        json_array_append_new(items, json_pack("{s:o, s:I, s:s?}", "name", drv_json_name(file->name), "size",
                                               (json_int_t)file->size, "sha256", file->sha256));
    }
    const DrvWork work = {import_file, self, 0, self->files->len, items, DRV_IMPORT_TASK, description};
    g_autoptr(json_t) answers = drv_work_run(self->job, &work, &self->folder, NULL, error);
    return answers != NULL;
}

static gboolean expect_none_hidden(const DrvHbaseJob *job, GError **error)
{
    guint64 expired = job->cells_expired, hidden = job->cells_hidden;

    if (expired > 0)
        drv_warn("%" G_GUINT64_FORMAT " of the cells are past their TTL, so that HBase hides them", expired);
    if (hidden == 0)
        return TRUE;
    drv_error_set(error, DRV_ERROR_FAILED,
                  "%" G_GUINT64_FORMAT
                  " %s hidden: a delete marker in the table hides older cells, even those that are written after it",
                  hidden, hidden == 1 ? "cell was written but stays" : "cells were written but stay");
    return drv_hint(error, "flush the table, let a major compaction finish, and import again; or import into another "
                           "table, as you must if the family keeps deleted cells");
}

static gboolean import_files(Import *self, GError **error)
{
    DrvHbaseJob *job = self->job;
    gboolean needs_flush = self->durability == DRV_WAL_SKIP || self->durability == DRV_WAL_ASYNC;

    job->report->bytes_total = drv_files_size(self->files) * (job->dry_run ? 1 : 2);
    if (!read_all(self, error))
        return FALSE;
    if (job->dry_run)
        return TRUE;
    /* A server that cannot flush for us should say so before it holds rows that are in no log. */
    if (needs_flush && !drv_admin_flush(self->table, error))
        return drv_prefix(error, DURABILITY " needs the flush of HBase 2.6: ");
    self->is_writing = TRUE;
    if (!drv_failpoint("hbase-checked", error) || !read_all(self, error))
        return FALSE;
    if (needs_flush && !drv_admin_flush(self->table, error))
        return FALSE;
    return expect_none_hidden(job, error);
}

gboolean drv_hbase_import(DrvHbaseJob *job, const char *table, const char *input, GError **error)
{
    g_auto(DrvLocation) place = {0};
    g_auto(Import) self = {.job = job};
    g_autofree char *name = drv_table_name_parse(table, error);

    if (!name || !read_settings(&self, error) || !drv_hbase_job_connect(job, error) ||
        !drv_location_open(&place, input, DRV_BARE_IS_DEFAULT_FS, job->conf, error))
        return FALSE;
    self.table = drv_hbase_table_new(job->hbase, name);
    self.schema = drv_admin_describe(self.table, error);
    self.families = self.schema ? drv_families_of(self.schema) : NULL;
    if (!self.schema || !find_files(&self, &place, error) || !import_files(&self, error))
        return drv_prefix(error, "cannot import into %s: ", name);
    drv_hbase_report_transfer(job, DRV_FILES_READ, name, self.files);
    job->tables++;
    return TRUE;
}

gboolean drv_hbase_import_serve(DrvTask *task, GError **error)
{
    g_auto(DrvHbaseShard) shard = {0};

    if (!drv_hbase_shard_begin(&shard, task, error))
        return FALSE;
    g_auto(Import) self = {.job = &shard.job,
                           .table = drv_hbase_table_new(shard.job.hbase, drv_json_get_text(shard.description, "table")),
                           .families = drv_families_of(json_object_get(shard.description, "schema")),

                           .is_writing = drv_json_get_flag(shard.description, "is_writing")};
    return read_renames(&self, error) && read_durability(&self, error) &&
           drv_hbase_shard_work(&shard, &(DrvWork){.run = import_file, .data = &self}, error);
}
