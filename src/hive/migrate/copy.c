#include "hive/migrate/copy.h"

#include "base/path.h"
#include "copy/engine.h"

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

gboolean drv_hive_copy(DrvHiveJob *job, DrvLocation source, DrvLocation destination, DrvSelection *selection,
                       GError **error)
{
    DrvCopySpec spec = {.source = source, .destination = destination, .selection = selection};
    guint64 errors = job->report->errors;

    spec.existing.equality = DRV_EQUAL_BY_MTIME;
    spec.write.records_mtime = TRUE;
    spec.limits.workers = job->workers;
    spec.limits.memory = job->memory;
    spec.limits.bandwidth = job->bandwidth;
    Rows rows = {job->report->rows, selection ? source.path : NULL};
    if (rows.outer.add)
        job->report->rows = (DrvRowSink){add_row, &rows};
    gboolean ok = drv_copy_run(&spec, job->report, error);
    job->report->rows = rows.outer;
    job->report->lists_all = FALSE;
    if (!ok) {
        if (error && drv_error_is(*error, DRV_ERROR_USAGE))
            drv_error_recode(error, DRV_ERROR_FAILED);
        return FALSE;
    }
    return job->report->errors == errors || drv_fail(error, DRV_ERROR_FAILED, "not all of its files were copied");
}
