#include "report/recorder.h"

#include "base/thread.h"
#include "report/report_file.h"
#include "report/row_store.h"

#define SAMPLE_PERIOD (250 * DRV_MS)

struct DrvRecorder {
    DrvReport *report;
    GPtrArray *files;
    json_t *request;
    DrvRowStore *rows;
    gint64 started, started_ticks; /* by the calendar, and by the monotonic clock */
    DrvTicker *sampler;
    DrvRateSamples rate;
    gboolean is_dry;
};

/* Once the samples are full, each stands for twice the time. */
static void sample_rate(gpointer data)
{
    DrvRecorder *self = data;
    DrvRateSamples *rate = &self->rate;
    gint64 elapsed = g_get_monotonic_time() - self->started_ticks;
    guint64 bytes = self->report->bytes_done;

    while (elapsed / rate->period >= (gint64)G_N_ELEMENTS(rate->bytes)) {
        for (guint i = 0; 2 * i < rate->count; i++)
            rate->bytes[i] = rate->bytes[MIN(2 * i + 1, rate->count - 1)];
        rate->count = (rate->count + 1) / 2;
        rate->period *= 2;
    }
    guint count = MAX((elapsed + rate->period - SAMPLE_PERIOD / 2) / rate->period, 1);
    for (guint i = MIN(rate->count, count - 1); i < count; i++)
        rate->bytes[i] = bytes;
    rate->count = count;
}

static void add_row(const DrvReportRow *row, gpointer self)
{
    drv_row_store_add(((DrvRecorder *)self)->rows, row);
}

/* The outcome comes before any text of the user's, where report_file.c looks for it. */
static json_t *heading_new(const DrvRecorder *self, const char *outcome)
{
    g_autofree char *started = drv_report_time(self->started);

    return json_pack("{s:s, s:i, s:s, s:O, s:s, s:o, s:o, s:s}", "format", DRV_REPORT_FORMAT, "version",
                     DRV_REPORT_VERSION, "outcome", outcome, "command", json_object_get(self->request, "command"),
                     "drover", DROVER_VERSION, "user", drv_json_text(g_get_user_name()), "host",
                     drv_json_text(g_get_host_name()), "started", started);
}

static void write_row(const DrvReportRow *row, gpointer data)
{
    const DrvRecorder *self = data;
    DrvReportRow shown = *row;

    if (self->is_dry &&
        (row->status == DRV_ROW_COPIED || row->status == DRV_ROW_RENAMED || row->status == DRV_ROW_DELETED)) {
        shown.status = DRV_ROW_PLANNED;
        shown.note = row->status == DRV_ROW_COPIED    ? "to be copied"
                     : row->status == DRV_ROW_RENAMED ? "to be renamed"
                                                      : "to be deleted";
    } else if (self->report->is_unpublished && row->status == DRV_ROW_COPIED && row->kind == DRV_ROW_FILE) {
        shown.status = DRV_ROW_UNPUBLISHED;
    }
    for (guint i = 0; i < self->files->len; i++)
        drv_report_file_add(self->files->pdata[i], &shown);
}

static gboolean write_files(DrvRecorder *self, json_t *heading, GError **error)
{
    for (guint i = 0; i < self->files->len; i++) {
        if (!drv_report_file_begin(self->files->pdata[i], heading, &self->rate, error))
            return FALSE;
    }
    if (!drv_row_store_each(self->rows, write_row, self, error))
        return drv_prefix(error, "cannot write the report: ");
    for (guint i = 0; i < self->files->len; i++) {
        if (!drv_report_file_publish(self->files->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

/* A file that was begun still uses the heading. */
static gboolean write_or_discard(DrvRecorder *self, json_t *heading, GError **error)
{
    if (write_files(self, heading, error))
        return TRUE;
    g_ptr_array_set_size(self->files, 0);
    return FALSE;
}

static gboolean add_file(DrvRecorder *self, const char *name, GError **error)
{
    DrvReportFile *file = drv_report_file_new(name, error);

    if (!file)
        return FALSE;
    g_ptr_array_add(self->files, file);
    for (guint i = 0; i + 1 < self->files->len; i++) {
        if (g_str_equal(((DrvReportFile *)self->files->pdata[i])->path, file->path))
            return drv_fail(error, DRV_ERROR_USAGE, "--report names %s twice", name);
    }
    return TRUE;
}

DrvRecorder *drv_recorder_start(const GPtrArray *names, json_t *request, DrvReport *report, GError **error)
{
    g_autoptr(DrvRecorder) self = DRV_NEW(
        DrvRecorder, report, g_ptr_array_new_with_free_func((GDestroyNotify)drv_report_file_free), json_incref(request),
        drv_row_store_new(), g_get_real_time(), g_get_monotonic_time(), .rate.period = SAMPLE_PERIOD);
    g_autoptr(json_t) heading = heading_new(self, "unfinished");

    for (guint i = 0; i < names->len; i++) {
        if (!add_file(self, names->pdata[i], error))
            return NULL;
    }
    json_object_update_missing(heading, request);
    if (!write_or_discard(self, heading, error)) {
        drv_error_recode(error, DRV_ERROR_USAGE);
        return NULL;
    }
    self->sampler = drv_ticker_new("rate", SAMPLE_PERIOD, sample_rate, self, error);
    if (!self->sampler)
        return NULL;
    report->rows = (DrvRowSink){add_row, self};
    return g_steal_pointer(&self);
}

void drv_recorder_free(DrvRecorder *self)
{
    g_clear_pointer(&self->sampler, drv_ticker_free);
    self->report->rows = (DrvRowSink){0};
    g_ptr_array_unref(self->files);
    json_decref(self->request);
    drv_row_store_free(self->rows);
    g_free(self);
}

/* It goes to the report's present sink, which may give it another path. */
static void note_finding(const DrvRecorder *self, const DrvEvent *event)
{
    gboolean is_directory = g_str_has_suffix(event->path, "/");
    g_autofree char *path = g_strndup(event->path, strlen(event->path) - is_directory);
    g_autofree char *note = NULL;
    DrvReportRow row = {DRV_ROW_FAILED, is_directory ? DRV_ROW_DIRECTORY : DRV_ROW_FILE, *path ? path : ".",
                        .note = event->message};

    if (event->type == DRV_EVENT_DIFFERENCE) {
        row.status = g_str_equal(event->name, "missing") ? DRV_ROW_MISSING
                     : g_str_equal(event->name, "extra") ? DRV_ROW_EXTRA
                                                         : DRV_ROW_DIFFERENT;
    }
    if (row.status == DRV_ROW_DIFFERENT)
        row.note = note = g_strconcat(event->name, event->message ? ": " : "", event->message, NULL);
    drv_report_row(self->report, &row);
}

void drv_recorder_note_event(DrvRecorder *self, const DrvEvent *event)
{
    DrvReportRow row = {.kind = DRV_ROW_JOB, .note = event->message};

    switch (event->type) {
    case DRV_EVENT_DIFFERENCE:
    case DRV_EVENT_ERROR:
        if (event->path) {
            note_finding(self, event);
            return;
        }
        row.status = event->type == DRV_EVENT_ERROR ? DRV_ROW_FAILED : DRV_ROW_DIFFERENT;
        break;
    case DRV_EVENT_WARNING:
        row.status = DRV_ROW_WARNING;
        break;
    case DRV_EVENT_RESULT:
        row.status = DRV_ROW_RESULT;
        break;
    default:
        return;
    }
    drv_row_store_add(self->rows, &row);
}

static const char *outcome_of(const json_t *summary)
{
    const char *status = drv_json_get_text(summary, "status");

    if (g_str_equal(status, "usage") || g_str_equal(status, "locked"))
        return "failed";
    return g_str_equal(status, "done") && drv_json_get_flag(summary, "dry_run") ? "dry-run" : status;
}

gboolean drv_recorder_finish(DrvRecorder *self, json_t *summary, const char *text, GError **error)
{
    g_autoptr(json_t) heading = heading_new(self, outcome_of(summary));
    g_autoptr(json_t) totals = json_copy(summary);
    g_autofree char *finished = drv_report_time(g_get_real_time());

    g_clear_pointer(&self->sampler, drv_ticker_free);
    sample_rate(self);
    self->is_dry = drv_json_get_flag(summary, "dry_run");
    json_object_set_new(heading, "finished", json_string(finished));
    if (self->report->facts)
        json_object_update_missing(heading, self->report->facts);
    json_object_set_new(heading, "scope", json_string(self->report->lists_all ? "whole" : "part"));
    json_object_set_new(heading, "summary", drv_json_text(text));
    json_object_update_missing(heading, self->request);
    json_object_del(totals, "type");
    json_object_del(totals, "command");
    json_object_del(totals, "status");
    json_object_set(heading, "totals", totals);
    return write_or_discard(self, heading, error);
}
