#include "hive/migrate/copy.h"

#include "base/path.h"
#include "base/units.h"
#include "copy/engine.h"
#include "hive/run/limits.h"

/* An application takes longer to start than less than this takes to copy. */
#define YARN_SIZE_KEY "drover.hive.yarn.min.size"
#define YARN_SIZE (256 * DRV_MIB)
#define YARN_FILES 1000

typedef struct {
    DrvRowSink outer;
    const char *root; /* of the source; NULL if its files are only a step on the way of the rows */
} Rows;

/* The copies are staged under names of our own, so a file goes by its whole path on the source. */
static void add_row(const DrvReportRow *row, gpointer data)
{
    const Rows *self = data;
    const char *source = row->source_path ?: row->path;
    g_autofree char *path = *source == '/' ? g_strdup(source) : drv_path_join(self->root ?: "", source);
    DrvReportRow renamed = *row;

    renamed.path = path;
    renamed.source_path = NULL;
    if (row->status == DRV_ROW_FAILED || (self->root && row->kind == DRV_ROW_FILE))
        self->outer.add(&renamed, self->outer.data);
}

static gboolean is_for_yarn(DrvHiveJob *job, const DrvHiveCopy *copy)
{
    if (!job->yarn || copy->is_within_store)
        return FALSE;
    DRV_GUARD(&drv_hive_side_original(&job->target)->mutex);
    guint64 least = drv_conf_get_size(drv_stores_conf(job->target.stores), YARN_SIZE_KEY, YARN_SIZE);
    return copy->files == 0 || copy->files >= YARN_FILES || copy->bytes >= least;
}

static gboolean run_engine(DrvHiveJob *job, const DrvHiveCopy *copy, DrvReport *report, GError **error)
{
    DrvCopySpec spec = {.source = copy->source,
                        .destination = copy->destination,
                        .selection = copy->selection,
                        .hooks = copy->hooks,
                        .yarn = is_for_yarn(job, copy) ? job->yarn : NULL};
    DrvCopyShare share = {0};
    /* Each run of the engine keeps to the bandwidth by itself, and a driver runs one application at a time. */
    gboolean is_alone = spec.yarn || (!copy->is_within_store && drv_bandwidth_lowest(&job->bandwidth) > 0);

    if (!drv_hive_limits_begin_copy(job, copy->files, copy->bytes, is_alone, &share, error))
        return FALSE;
    spec.existing.equality = copy->compares ? DRV_EQUAL_BY_CHECKSUM : DRV_EQUAL_BY_MTIME;
    spec.write.records_mtime = TRUE;
    spec.limits.workers = share.workers;
    spec.limits.memory = share.memory;
    if (!copy->is_within_store)
        spec.limits.bandwidth = job->bandwidth;
    gboolean is_done = drv_copy_run(&spec, report, error);
    drv_hive_limits_end_copy(job, &share);
    return is_done;
}

gboolean drv_hive_copy_with(DrvHiveJob *job, const DrvHiveCopy *copy, GError **error)
{
    DrvReport uncounted = {.event = job->report->event, .data = job->report->data};
    DrvReport *report = copy->is_within_store ? &uncounted : job->report;
    guint64 errors = job->report->errors;
    Rows rows = {report->rows, copy->selection ? copy->source.path : NULL};

    if (rows.outer.add)
        report->rows = (DrvRowSink){add_row, &rows};
    gboolean is_done = run_engine(job, copy, report, error);
    report->rows = rows.outer;
    report->lists_all = FALSE;
    job->report->errors += uncounted.errors;
    if (!is_done) {
        if (error && drv_error_is(*error, DRV_ERROR_USAGE))
            drv_error_recode(error, DRV_ERROR_FAILED);
        return FALSE;
    }
    return job->report->errors == errors || drv_fail(error, DRV_ERROR_FAILED, "not all of its files were copied");
}

gboolean drv_hive_copy(DrvHiveJob *job, DrvLocation source, DrvLocation destination, DrvSelection *selection,
                       GError **error)
{
    return drv_hive_copy_with(job, &(DrvHiveCopy){source, destination, .selection = selection}, error);
}
