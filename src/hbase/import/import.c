#include "hbase/import/import.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hbase/bulk/bulk_writer.h"
#include "hbase/bulk/staging.h"
#include "hbase/export/export_folder.h"
#include "hbase/import/import_files.h"
#include "hbase/report_rows.h"
#include "hbase/restore/detach.h"

/* A region of drover's export that fills several files: part-m-00003, part-m-00003-00001. */
#define STEM_LENGTH (sizeof DRV_PART_PREFIX - 1 + 5)

static GPtrArray *find_files(DrvHbaseJob *job, const DrvLocation *place, char **directory, GError **error)
{
    g_autoptr(DrvEntry) entry = drv_storage_stat(place->storage, place->path, error);

    if (!entry)
        return drv_prefix_null(error, "%s%s: ", place->storage->url, place->path);
    *directory = entry->type == DRV_ENTRY_DIRECTORY ? g_strdup(place->path) : drv_path_parent(place->path);
    if (entry->type == DRV_ENTRY_DIRECTORY)
        return drv_export_folder_list(&(DrvFolder){.storage = place->storage, .path = *directory}, job->conf, error);

    GPtrArray *files = drv_files_new();
    drv_files_add(files, drv_path_name(place->path), entry->size);
    return files;
}

static json_t *run_pass(DrvImport *self, DrvImportPass pass, json_t *inputs, GError **error)
{
    self->pass = pass;
    const DrvWork work = drv_import_work(self, inputs);
    G_GNUC_UNUSED g_autoptr(json_t) description = work.description;

    return drv_work_run(self->job, &work, self->folder, NULL, error);
}

/* Gives the files as inputs, with what the check has found. */
static json_t *check_files(DrvImport *self, const GPtrArray *files, GError **error)
{
    DrvHbaseJob *job = self->job;
    g_autoptr(json_t) inputs = json_array();

    for (guint i = 0; i < files->len; i++)
        json_array_append_new(inputs, drv_import_file_to_json(files->pdata[i]));
    g_autoptr(json_t) answers = run_pass(self, DRV_IMPORT_CHECK, inputs, error);
    for (guint i = 0; answers && i < files->len; i++) {
        const json_t *answer = json_array_get(answers, i);
        const DrvFile *file = files->pdata[i];

        json_object_set(json_array_get(inputs, i), "is_present", json_object_get(answer, "is_present"));
        job->resumed += drv_json_get_flag(answer, "is_present");
        job->rows += drv_json_count(answer, "rows");
        job->cells += drv_json_count(answer, "cells");
        job->files++;
        job->files_unverified += !file->sha256;
        job->bytes += file->size;
    }
    return answers ? g_steal_pointer(&inputs) : NULL;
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

static gboolean write_rows(DrvImport *self, json_t *inputs, GError **error)
{
    gboolean needs_flush = self->settings.durability == DRV_WAL_SKIP || self->settings.durability == DRV_WAL_ASYNC;

    /* A server that cannot flush for us should say so before it holds rows that are in no log. */
    if (needs_flush && !drv_admin_flush(self->table, error))
        return drv_prefix(error, DRV_IMPORT_DURABILITY " needs the flush of HBase 2.6: ");
    g_autoptr(json_t) answers =
        drv_failpoint("hbase-checked", error) ? run_pass(self, DRV_IMPORT_WRITE, inputs, error) : NULL;
    return answers && (!needs_flush || drv_admin_flush(self->table, error));
}

/* The files of one region share their HFiles, of which HBase's own loader takes only 32 for each region and family. */
static json_t *group_by_region(const json_t *inputs)
{
    json_t *groups = json_array(), *group = NULL;
    const char *stem = "";

    for (gsize i = 0; i < json_array_size(inputs); i++) {
        json_t *input = json_array_get(inputs, i);
        const char *name = drv_json_get_text(input, "name");

        if (drv_json_get_flag(input, "is_present"))
            continue;
        if (!g_str_has_prefix(name, DRV_PART_PREFIX) || strncmp(name, stem, STEM_LENGTH) != 0) {
            group = json_pack("{s:I, s:i, s:[]}", "index", (json_int_t)i, "size", 0, "files");
            json_array_append_new(groups, group);
            stem = name;
        }
        json_array_append(json_object_get(group, "files"), input);
        json_object_set_new(group, "size",
                            json_integer(drv_json_get_number(group, "size") + drv_json_get_number(input, "size")));
    }
    return groups;
}

/* The inputs have the files' digests. Without those, nothing says that an earlier run has read the same bytes. */
static json_t *identify(const DrvImport *self)
{
    if (self->job->files_unverified > 0)
        return NULL;
    return json_pack("{s:s, s:s, s:O, s:o}", "cluster", self->job->cluster_id, "import", self->table->name, "schema",
                     self->schema, "renames", drv_json_name(drv_conf_get(self->job->conf, DRV_IMPORT_RENAMES)));
}

static gboolean write_bulk_output(DrvImport *self, DrvWork work, json_t *identity, GError **error)
{
    g_autoptr(GPtrArray) families = drv_bulk_family_folders(self->schema, error);
    g_auto(DrvLocation) place = {0};

    if (!families ||
        !drv_location_open(&place, self->settings.bulk_output, DRV_BARE_IS_DEFAULT_FS, self->job->conf, error))
        return FALSE;
    work.subfolders = families;
    work.is_output = drv_bulk_is_output;
    work.extra_memory += drv_bulk_writer_memory(self->schema);
    return drv_export_folder_write(
        self->job, &place, &(DrvExportPlan){.table = self->table->name, .work = work, .identity = identity}, error);
}

static gboolean write_hfiles(DrvImport *self, json_t *inputs, GError **error)
{
    g_autoptr(json_t) groups = group_by_region(inputs), identity = identify(self);

    self->pass = DRV_IMPORT_HFILES;
    const DrvWork work = drv_import_work(self, groups);
    G_GNUC_UNUSED g_autoptr(json_t) description = work.description;
    if (self->settings.bulk_output)
        return write_bulk_output(self, work, identity, error);
    if (!drv_bulk_run(self->job, self->table, self->schema, &work, identity, error))
        return FALSE;
    g_autoptr(json_t) answers = run_pass(self, DRV_IMPORT_READ_BACK, inputs, error);
    return answers != NULL;
}

static gboolean check_bulk_load(const DrvImport *self, GError **error)
{
    g_autoptr(json_t) schema = json_deep_copy(self->schema);
    g_autofree char *replicated = drv_schema_remove_replication(schema, FALSE);

    if (self->settings.bulk_output)
        return drv_fail(error, DRV_ERROR_USAGE, "give --bulk or " DRV_IMPORT_BULK_OUTPUT ", not both");
    if (replicated)
        drv_warn("a bulk load reaches the peers of %s only with hbase.replication.bulkload.enabled", self->table->name);
    return drv_bulk_check(self->job, self->schema, error);
}

static gboolean import_files(DrvImport *self, const GPtrArray *files, GError **error)
{
    DrvHbaseJob *job = self->job;
    guint passes = job->loads_in_bulk ? 3 : 2;

    job->report->bytes_total = drv_files_size(files) * (job->dry_run ? 1 : passes);
    g_autoptr(json_t) inputs = check_files(self, files, error);
    if (!inputs)
        return FALSE;
    if (self->settings.bulk_output)
        return write_hfiles(self, inputs, error);
    if (!job->dry_run && (job->loads_in_bulk ? !write_hfiles(self, inputs, error) : !write_rows(self, inputs, error)))
        return FALSE;
    if (!expect_none_hidden(job, error))
        return FALSE;
    drv_hbase_report_transfer(job, DRV_FILES_READ, self->table->name, files);
    return TRUE;
}

static gboolean import_from(DrvImport *self, const DrvLocation *place, GError **error)
{
    self->schema = drv_admin_describe(self->table, error);
    if (!self->schema || (self->job->loads_in_bulk && !check_bulk_load(self, error)))
        return FALSE;
    self->families = drv_families_of(self->schema);

    g_autofree char *directory = NULL;
    g_autoptr(GPtrArray) files = find_files(self->job, place, &directory, error);
    const DrvFolder folder = {.storage = place->storage, .path = directory};
    self->folder = &folder;
    gboolean ok = files && import_files(self, files, error);
    self->folder = NULL;
    return ok;
}

gboolean drv_hbase_import(DrvHbaseJob *job, const char *table, const char *input, GError **error)
{
    g_auto(DrvLocation) place = {0};
    g_auto(DrvImport) self = {.job = job};
    g_autofree char *name = drv_table_name_parse(table, error);

    if (!name || !drv_import_settings_read(&self.settings, job->conf, error) || !drv_hbase_job_connect(job, error))
        return FALSE;
    if (!drv_location_open(&place, input, DRV_BARE_IS_DEFAULT_FS, job->conf, error))
        return FALSE;
    self.table = drv_hbase_table_new(job->hbase, name);
    if (!import_from(&self, &place, error))
        return drv_prefix(error, "cannot import into %s: ", name);
    job->tables++;
    return TRUE;
}
