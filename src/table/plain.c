/* The files that the copy engine moves. It lists the table's directories, and takes only what the state names. */
#include "table/copy.h"

#include "base/path.h"
#include "copy/engine.h"

typedef struct {
    DrvTableCopy *copy;
    DrvTableStage stage;
    guint64 expected;
    DrvSpool *taken;

    /* A file that has expired is no failure, so the engine's errors wait until that is known. */
    DrvReport *report;
    void (*event)(const DrvEvent *event, gpointer data);
    gpointer event_data;
    DrvRowSink rows;
    DrvSpool *errors;
    _Atomic guint64 error_count;
} Run;

static const DrvField event_fields[] = {
    DRV_FIELD(DrvEvent, path), DRV_FIELD(DrvEvent, message), DRV_FIELD(DrvEvent, hint), {0}};

static gboolean count(const DrvTableItem *item, gpointer data, G_GNUC_UNUSED GError **error)
{
    ((Run *)data)->expected += item->kind == DRV_ITEM_PLAIN;
    return TRUE;
}

/* The first stage also makes the directories of the later ones. */
static DrvVerdict filter(const char *path, const DrvEntry *entry, gboolean is_source, gpointer data, GError **error)
{
    Run *self = data;
    g_autoptr(GBytes) record = NULL;
    DrvTableItem item;

    if (!is_source || !drv_table_state_get(self->copy->source, path, &item, &record, error) || !item.path)
        return DRV_LEAVE_OUT;
    if (item.kind == DRV_ITEM_DIRECTORY && entry->type == DRV_ENTRY_DIRECTORY) {
        if (self->stage == DRV_STAGE_DATA)
            return self->copy->compares ? DRV_DESCEND : DRV_TAKE;
        return g_str_has_prefix(path, "_delta_log") || g_str_has_prefix(path, ".hoodie") ? DRV_DESCEND : DRV_LEAVE_OUT;
    }
    if (item.kind != DRV_ITEM_PLAIN || item.stage != self->stage || !item.is_found || entry->type != DRV_ENTRY_FILE)
        return DRV_LEAVE_OUT;
    return drv_spool_put_text(self->taken, path, "", error) ? DRV_TAKE : DRV_LEAVE_OUT;
}

static gboolean keeps_rights(G_GNUC_UNUSED const char *path, gpointer data)
{
    return ((Run *)data)->copy->source->job.keeps_rights;
}

static void hold_errors(const DrvEvent *event, gpointer data)
{
    Run *self = data;

    /* A dry run has not made the directories that its first stage has planned. */
    if (event->type == DRV_EVENT_ACTION && self->stage != DRV_STAGE_DATA && g_str_equal(event->name, "mkdir"))
        return;
    if (event->type == DRV_EVENT_ERROR) {
        guint64 key = GUINT64_TO_BE(self->error_count++);
        if (drv_spool_put_record(self->errors, &key, sizeof key, event_fields, event, NULL))
            return;
    }
    self->event(event, self->event_data);
}

/* Each error that is told becomes a row by itself. */
static void add_row(const DrvReportRow *row, gpointer data)
{
    const Run *self = data;

    if (row->status != DRV_ROW_LEFT_OUT && row->status != DRV_ROW_FAILED)
        self->rows.add(row, self->rows.data);
}

static gboolean tell_error(GBytes *record, gpointer data, G_GNUC_UNUSED GError **error)
{
    const Run *self = data;
    DrvEvent event = {.type = DRV_EVENT_ERROR};

    drv_record_unpack(event_fields, record, &event);
    self->report->errors++;
    self->event(&event, self->event_data);
    return TRUE;
}

/* DRV_ERROR_CHANGED if the path of an error is gone from the source, or has grown. */
static gboolean expect_unchanged(GBytes *record, gpointer data, GError **error)
{
    DrvTableState *source = ((Run *)data)->copy->source;
    g_autoptr(GBytes) item_record = NULL;
    g_autoptr(GError) unknown = NULL;
    DrvEvent event = {0};
    DrvTableItem item;

    drv_record_unpack(event_fields, record, &event);
    if (!drv_table_state_get(source, event.path ?: "", &item, &item_record, error))
        return FALSE;
    if (!item.path)
        return TRUE;
    g_autofree char *path = drv_path_join(source->directory.path, item.path);
    g_autoptr(DrvEntry) entry = drv_storage_find(source->directory.storage, path, &unknown);
    if (!entry)
        return unknown || drv_table_state_fail_missing(source, item.path, error);
    return entry->type != DRV_ENTRY_FILE || entry->size == item.size ||
           drv_fail(error, DRV_ERROR_CHANGED, "%s has changed to %" G_GUINT64_FORMAT " bytes", item.path, entry->size);
}

static gboolean expect_taken(const DrvTableItem *item, gpointer data, GError **error)
{
    const Run *self = data;
    g_autoptr(GBytes) taken = NULL;

    if (item->kind != DRV_ITEM_PLAIN)
        return TRUE;
    if (!drv_spool_get(self->taken, item->path, strlen(item->path), &taken, error))
        return FALSE;
    return taken || drv_table_state_fail_missing(self->copy->source, item->path, error);
}

static DrvCopySpec describe(Run *self)
{
    const DrvTableCopy *copy = self->copy;
    const DrvTableJob *job = &copy->source->job;
    DrvEquality comparison = job->reads ? DRV_EQUAL_BY_READING : DRV_EQUAL_BY_CHECKSUM;

    return (DrvCopySpec){
        .source = copy->source->directory,
        .destination = copy->destination,
        .hooks = {.filter = filter, .data = self, .keeps_attributes = keeps_rights},
        .lock = copy->lock,
        .yarn = self->stage == DRV_STAGE_DATA ? job->yarn : NULL,
        .mode = copy->compares ? DRV_MODE_COMPARE : DRV_MODE_COPY,
        .dry_run = job->dry_run,
        .verbose = job->verbose,
        .existing.equality = copy->compares ? comparison : DRV_EQUAL_BY_MTIME,
        .write = {.records_mtime = TRUE, .keeps_record = self->stage == DRV_STAGE_DATA},
        .attributes = {.limits_modes = TRUE, .keeps_root = TRUE},
        .limits = job->limits,
    };
}

static gboolean run_engine(Run *self, GError **error)
{
    const DrvCopySpec spec = describe(self);
    DrvReport *report = self->report;
    guint64 errors = report->errors;

    report->event = hold_errors;
    report->data = self;
    if (self->rows.add)
        report->rows = (DrvRowSink){add_row, self};
    gboolean ok = drv_copy_run(&spec, report, error);
    report->event = self->event;
    report->data = self->event_data;
    report->rows = self->rows;
    report->errors = errors;
    report->lists_all = FALSE;
    return ok;
}

gboolean drv_table_copy_plain(DrvTableCopy *self, DrvTableStage stage, GError **error)
{
    DrvReport *report = self->source->job.report;
    g_autoptr(DrvSpool) taken = drv_spool_new(DRV_TABLE_SPOOL_MEMORY), errors = drv_spool_new(DRV_TABLE_SPOOL_MEMORY);
    Run run = {self, stage, 0, taken, report, report->event, report->data, report->rows, errors, 0};
    guint64 files_failed = report->files_failed, bytes_failed = report->bytes_failed;

    if (!drv_table_state_each_found(self->source, stage, 1, count, &run, error))
        return FALSE;
    if (run.expected == 0 && stage != DRV_STAGE_DATA)
        return TRUE;
    gboolean has_run = run_engine(&run, error);
    if (has_run && !drv_spool_each(errors, expect_unchanged, &run, error)) {
        report->files_failed = files_failed;
        report->bytes_failed = bytes_failed;
        return FALSE;
    }
    drv_spool_each(errors, tell_error, &run, NULL);
    if (!has_run)
        return FALSE;
    if (run.error_count > 0)
        return drv_fail(error, DRV_ERROR_FAILED, "not all of its files could be %s",
                        self->compares ? "compared" : "copied");
    return drv_spool_count(taken) == run.expected ||
           drv_table_state_each_found(self->source, stage, 1, expect_taken, &run, error);
}
