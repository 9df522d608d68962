#include "hive/formats/private.h"

#include "base/path.h"
#include "hive/model/filesystem.h"
#include "hive/run/limits.h"

/* A run has many tables, so each file goes by its whole path on the source. */
typedef struct {
    const char *root;
    void (*event)(const DrvEvent *event, gpointer data);
    gpointer data;
    DrvRowSink rows;
} Outer;

static void pass_event(const DrvEvent *event, gpointer data)
{
    const Outer *outer = data;
    g_autofree char *path = event->path ? drv_path_join(outer->root, event->path) : NULL;
    DrvEvent renamed = *event;

    renamed.path = path;
    if (event->type == DRV_EVENT_DIFFERENCE && !event->message)
        renamed.message = g_str_equal(event->name, "missing") ? "only the source has this file"
                          : g_str_equal(event->name, "extra") ? "only the target has this file"
                                                              : "its copy differs";
    if (event->type != DRV_EVENT_ACTION || !g_str_equal(event->name, "mkdir")) /* only files are steps */
        outer->event(&renamed, outer->data);
}

static void pass_row(const DrvReportRow *row, gpointer data)
{
    const Outer *outer = data;
    g_autofree char *path = drv_path_join(outer->root, row->path);
    DrvReportRow renamed = *row;

    renamed.path = path;
    if (row->kind == DRV_ROW_FILE)
        outer->rows.add(&renamed, outer->rows.data);
}

static gboolean transfer(const DrvTablePlace *from, const DrvTablePlace *to, const DrvTableJob *job, gboolean compares,
                         char **metadata_location, GError **error)
{
    DrvReport *report = job->report;
    Outer outer = {from->directory.path, report->event, report->data, report->rows};

    report->event = pass_event;
    report->data = &outer;
    if (outer.rows.add)
        report->rows = (DrvRowSink){pass_row, &outer};
    gboolean ok = compares ? drv_table_verify(from, to, job, error)
                           : drv_table_copy(from, to, job, NULL, metadata_location, error);
    report->event = outer.event;
    report->data = outer.data;
    report->rows = outer.rows;
    if (drv_error_is(*error, DRV_ERROR_EXISTS)) {
        drv_error_recode(error, DRV_ERROR_UNSUPPORTED);
        drv_error_set_hint(error, "to start afresh, drop the table on the target and remove its directory");
    } else if (drv_error_is(*error, DRV_ERROR_USAGE)) {
        drv_error_recode(error, DRV_ERROR_FAILED);
    }
    return ok;
}

gboolean drv_format_transfer(DrvHiveJob *job, const DrvThrift *source, const DrvThrift *target, const DrvTargetDir *dir,
                             gboolean compares, char **metadata_location, GError **error)
{
    const DrvTablePlace to = {.directory = {dir->storage, dir->path},
                              .location = dir->location,
                              .metadata_location = drv_table_parameter(target, DRV_METADATA_LOCATION)};
    DrvTablePlace from;
    DrvCopyShare share;

    if (!drv_format_locate(&job->source, source, &from, error))
        return FALSE;
    G_GNUC_UNUSED g_autofree char *path = from.directory.path;
    /* Each run of the engine keeps to the bandwidth by itself, and a driver runs one application at a time. */
    gboolean is_alone = job->yarn || drv_bandwidth_lowest(&job->bandwidth) > 0;
    if (!drv_hive_limits_begin_copy(job, 0, 0, is_alone, &share, error))
        return FALSE;
    const DrvTableJob table_job = {.report = job->report,
                                   .limits = {share.workers, share.memory, .bandwidth = job->bandwidth},
                                   .dry_run = job->dry_run,
                                   .verbose = job->verbose,
                                   .yarn = job->yarn,
                                   .folder = dir->folder,
                                   .lock = dir->lock,
                                   .keeps_rights = TRUE};
    gboolean ok = transfer(&from, &to, &table_job, compares, metadata_location, error);
    drv_hive_limits_end_copy(job, &share);
    return ok;
}

gboolean drv_format_read_limit(DrvHiveJob *job, const DrvThrift *source, DrvAccessLimit **limit, GError **error)
{
    g_autofree char *url = drv_url_without_secret(drv_table_location(source));
    g_autoptr(DrvEntry) entry = NULL;

    if (!drv_hive_find_directory(&job->source, drv_table_location(source), &entry, error))
        return FALSE;
    if (!entry)
        return drv_hive_fail(error, "check the table's location", "its directory %s is missing", url);
    if (drv_limit_read_tree(entry, limit, error))
        return TRUE;
    if (drv_error_is_absence(*error)) /* a writer has removed a directory of its own */
        drv_error_recode(error, DRV_ERROR_CHANGED);
    return FALSE;
}

static gboolean add_file(const DrvTableFile *file, gpointer data, G_GNUC_UNUSED GError **error)
{
    guint64 *sums = data;

    sums[0]++;
    sums[1] += file->size;
    return TRUE;
}

gboolean drv_format_measure(DrvHiveJob *job, const DrvThrift *table, guint64 *files, guint64 *bytes, GError **error)
{
    const DrvTableJob table_job = {job->report, .limits = {.workers = job->workers, .memory = job->memory}};
    guint64 sums[2] = {0};
    DrvTablePlace place;

    if (!drv_format_locate(&job->source, table, &place, error))
        return FALSE;
    G_GNUC_UNUSED g_autofree char *path = place.directory.path;
    g_autoptr(DrvTableState) state = drv_table_state_read(&place, &table_job, error);
    if (!state || !drv_table_state_each(state, add_file, sums, error))
        return FALSE;
    *files = sums[0];
    *bytes = sums[1];
    return TRUE;
}
