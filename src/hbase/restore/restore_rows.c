#include "hbase/restore/restore_rows.h"

#include "backup/calendar.h"
#include "base/failpoint.h"
#include "base/path.h"
#include "hbase/backup/history.h"
#include "hbase/bulk/bulk_writer.h"
#include "hbase/bulk/staging.h"
#include "hbase/client/write/mutator.h"
#include "hbase/copy/overwrite.h"
#include "hbase/export/export_folder.h"
#include "hbase/repository/repository.h"
#include "hbase/restore/restore_verify.h"

static const DrvBackupManifest *point_of(const DrvRestoreRows *self)
{
    return self->chain->pdata[self->chain->len - 1];
}

json_t *drv_restore_ranges(const GArray *ranges)
{
    json_t *inputs = json_array();

    for (guint i = 0; i < ranges->len; i++) {
        json_t *input = drv_range_to_json(g_array_index(ranges, DrvKeyRange, i));
        json_object_set_new(input, "index", json_integer(i));
        json_array_append_new(inputs, input);
    }
    return inputs;
}

static gboolean pass_row(G_GNUC_UNUSED DrvRestoreSource *source, G_GNUC_UNUSED DrvRow *row, G_GNUC_UNUSED gpointer data,
                         GError **error)
{
    return drv_proceed(error);
}

static gboolean check_range(const DrvWorkItem *item, gpointer data, GError **error)
{
    return drv_restore_each_row(&((const DrvRowRestore *)data)->rows, item, FALSE, pass_row, NULL, error);
}

typedef struct {
    DrvMutator *mutator;
    DrvRow *markers; /* of all rows so far; NULL once they are being written */
} Writing;

static gboolean put_row(G_GNUC_UNUSED DrvRestoreSource *source, DrvRow *row, gpointer data, GError **error)
{
    const Writing *self = data;
    DrvCell cell;

    for (guint64 i = 0; i < row->cells; i++) {
        if (!drv_row_next(row, &cell, error))
            return FALSE;
        gboolean waits = cell.type != DRV_CELL_PUT && self->markers;
        if (waits ? !drv_row_add(self->markers, &cell, 0, error) : !drv_mutator_add(self->mutator, &cell, error))
            return FALSE;
    }
    return TRUE;
}

/* Markers come last, since with NEW_VERSION_BEHAVIOR they hide only what was written before them. */
static gboolean put_range(const DrvWorkItem *item, gpointer data, GError **error)
{
    const DrvRowRestore *self = data;
    DrvHbaseJob *job = self->rows.job;
    g_autoptr(DrvMutator) mutator = drv_mutator_new(self->table, DRV_WAL_DEFAULT, &job->rate, job->spare.for_hbase);
    g_autoptr(DrvRow) markers = drv_row_new();

    if (!drv_restore_each_row(&self->rows, item, TRUE, put_row, &(Writing){mutator, markers}, error) ||
        !drv_mutator_flush(mutator, error))
        return FALSE;
    return put_row(NULL, markers, &(Writing){mutator, NULL}, error) && drv_mutator_flush(mutator, error) &&
           drv_failpoint("hbase-range", error);
}

static gboolean add_to_hfiles(DrvRestoreSource *source, DrvRow *row, gpointer writer, GError **error)
{
    DrvCell cell;

    for (guint64 i = 0; i < row->cells; i++) {
        if (!drv_row_next(row, &cell, error) || !drv_bulk_writer_add(writer, &cell, error))
            return FALSE;
    }
    return drv_rate_take(&source->restore->job->rate, row->bytes, error);
}

static gboolean write_hfiles(const DrvWorkItem *item, gpointer data, GError **error)
{
    const DrvRowRestore *self = data;
    const DrvBulkOutput output = {self->rows.job,   self->table, self->rows.schema, item->folder,
                                  DRV_HFILE_PREFIX, item->index, item->files};
    g_autoptr(DrvBulkWriter) writer = drv_bulk_writer_new(&output, error);

    return writer && drv_restore_each_row(&self->rows, item, TRUE, add_to_hfiles, writer, error) &&
           drv_bulk_writer_finish(writer, error);
}

static gboolean verify_range(const DrvWorkItem *item, gpointer data, GError **error)
{
    const DrvRowRestore *self = data;
    gboolean shows_a_row = FALSE;

    if (!drv_restore_verify_range(&self->rows, self->table, item->range, &shows_a_row, error))
        return FALSE;
    json_object_update_new(item->answer, json_pack("{s:b, s:b}", "is_equal", TRUE, "shows_a_row", shows_a_row));
    return TRUE;
}

/* It ends at the first difference, so a range that was never begun costs next to nothing. */
static gboolean probe_range(const DrvWorkItem *item, gpointer data, GError **error)
{
    if (!verify_range(item, data, error) && drv_error_is(*error, DRV_ERROR_CHANGED))
        g_clear_error(error);
    return !*error;
}

static gboolean overwrite_row(G_GNUC_UNUSED DrvRestoreSource *source, DrvRow *row, gpointer overwriter, GError **error)
{
    return drv_overwriter_add(overwriter, row, error);
}

static gboolean overwrite_range(const DrvWorkItem *item, gpointer data, GError **error)
{
    const DrvRowRestore *self = data;
    g_autoptr(DrvOverwriter) overwriter = drv_overwriter_new(self->rows.job, self->table, self->rows.schema);

    return drv_restore_each_row(&self->rows, item, FALSE, overwrite_row, overwriter, error) &&
           drv_overwriter_finish(overwriter, error);
}

static DrvWork work_of(DrvRowRestore *self, DrvRestoreStep step)
{
    static gboolean (*const runs[])(const DrvWorkItem *, gpointer, GError **) = {
        [DRV_RESTORE_CHECK] = check_range,   [DRV_RESTORE_PROBE] = probe_range,
        [DRV_RESTORE_PUT] = put_range,       [DRV_RESTORE_BULK] = write_hfiles,
        [DRV_RESTORE_VERIFY] = verify_range, [DRV_RESTORE_OVERWRITE] = overwrite_range};

    return (DrvWork){.run = runs[step],
                     .data = self,
                     .extra_memory =
                         drv_chain_memory(self->rows.chain, TRUE) + drv_history_scanner_memory(self->rows.schema),
                     .inputs = self->ranges,
                     .task = DRV_RESTORE_TASK};
}

static json_t *describe(const DrvRowRestore *self, DrvRestoreStep step)
{
    const DrvRestoreRows *rows = &self->rows;
    json_t *families = rows->families ? json_array() : NULL;

    for (guint i = 0; families && i < rows->families->len; i++) {
        g_autofree char *name = drv_key_escape(drv_slice_of_bytes(rows->families->pdata[i]));
        json_array_append_new(families, json_string(name));
    }
    return json_pack("{s:i, s:s, s:O, s:o, s:b, s:o*}", "step", step, "table", self->table->name, "schema",
                     rows->schema, "chain", drv_chain_to_json(rows->chain), "drops_ttl", rows->drops_ttl, "families",
                     families);
}

static void take_answers(DrvRowRestore *self, DrvRestoreStep step, const json_t *answers)
{
    for (gsize i = json_array_size(answers); i-- > 0;) {
        const json_t *answer = json_array_get(answers, i);

        self->shows_a_row |= drv_json_get_flag(answer, "shows_a_row");

        if (step != DRV_RESTORE_PROBE || !drv_json_get_flag(answer, "is_equal"))
            continue;
        self->rows.job->resumed += drv_json_get_flag(answer, "shows_a_row");
        json_array_remove(self->ranges, i);
    }
}

gboolean drv_restore_run_step(DrvRowRestore *self, DrvRestoreStep step, GError **error)
{
    const DrvFolder *point = &point_of(&self->rows)->folder;
    g_autofree char *path = drv_path_parent(point->path);
    const DrvFolder backups = {.storage = point->storage, .path = path};
    g_autoptr(json_t) description = describe(self, step);
    DrvWork work = work_of(self, step);

    work.description = description;
    work.source = &backups;
    if (step == DRV_RESTORE_BULK)
        return drv_bulk_run(self->rows.job, self->table, self->rows.schema, &work, self->identity, error);

    g_autoptr(json_t) answers = drv_work_run(self->rows.job, &work, &backups, NULL, error);
    take_answers(self, step, answers);
    return answers != NULL;
}

gboolean drv_restore_serve(DrvTask *task, GError **error)
{
    g_auto(DrvHbaseShard) shard = {0};

    if (!drv_hbase_shard_begin(&shard, task, error))
        return FALSE;
    const json_t *given = shard.description, *names = json_object_get(given, "families");
    g_autoptr(GPtrArray) chain = drv_chain_load(&shard.source, json_object_get(given, "chain"), error);
    g_autoptr(GPtrArray) families = names ? g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref) : NULL;
    g_autoptr(DrvHbaseTable) table = drv_hbase_table_new(shard.job.hbase, drv_json_get_text(given, "table"));
    DrvRowRestore self = {
        .rows = {&shard.job, chain, drv_json_get_flag(given, "drops_ttl"), json_object_get(given, "schema"), families},
        .table = table};

    if (!chain)
        return FALSE;
    for (gsize i = 0; i < json_array_size(names); i++)
        g_ptr_array_add(families, drv_key_unescape(json_string_value(json_array_get(names, i))));
    const DrvWork work = work_of(&self, MIN(drv_json_count(given, "step"), DRV_RESTORE_OVERWRITE));
    return drv_hbase_shard_work(&shard, &work, error);
}

static gboolean export_row(DrvRestoreSource *source, DrvRow *row, gpointer out, GError **error)
{
    guint64 now = drv_now_ms();
    DrvCell cell;

    for (guint64 i = 0; i < row->cells; i++) {
        if (!drv_row_next(row, &cell, error))
            return FALSE;
        drv_restore_source_has_expired(source, &cell, now);
    }
    return drv_part_writer_add(out, row, error);
}

static gboolean export_range(const DrvWorkItem *item, DrvPartWriter *out, gpointer rows, GError **error)
{
    return drv_restore_each_row(rows, item, TRUE, export_row, out, error);
}

gboolean drv_restore_into_export(const DrvRowRestore *self, const DrvLocation *place, GError **error)
{
    const DrvExportPlan plan = {
        .table = point_of(&self->rows)->table,
        .format.file_size = self->rows.job->file_size,
        .work = {.inputs = self->ranges, .extra_memory = drv_chain_memory(self->rows.chain, TRUE)},
        .fill = export_range,
        .data = (gpointer)&self->rows,
        .identity = self->identity};

    return drv_export_folder_write(self->rows.job, place, &plan, error);
}
