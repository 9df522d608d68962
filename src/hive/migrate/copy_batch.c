#include "hive/migrate/copy_batch.h"

#include "base/path.h"
#include "copy/engine.h"

struct DrvCopyBatch {
    DrvHiveJob *job;
    DrvLocation source, destination; /* the stores are borrowed */
    DrvSelection *selection;
};

DrvCopyBatch *drv_copy_batch_new(DrvHiveJob *job, DrvStorage *to, const char *root)
{
    DrvCopyBatch *self = g_new0(DrvCopyBatch, 1);

    self->job = job;
    self->destination = (DrvLocation){to, g_strdup(root)};
    return self;
}

void drv_copy_batch_free(DrvCopyBatch *self)
{
    g_clear_pointer(&self->selection, drv_selection_free);
    g_free(self->source.path);
    g_free(self->destination.path);
    g_free(self);
}

static gboolean run_engine(DrvHiveJob *job, DrvCopySpec spec, GError **error)
{
    guint64 errors = job->report->errors;

    spec.existing.equality = DRV_EQUAL_BY_MTIME;
    spec.write.records_mtime = TRUE;
    spec.limits.workers = job->workers;
    spec.limits.memory = job->memory;
    spec.limits.bandwidth = job->bandwidth;
    if (!drv_copy_run(&spec, job->report, error)) {
        if (error && drv_error_is(*error, DRV_ERROR_USAGE))
            drv_error_recode(error, DRV_ERROR_FAILED);
        return FALSE;
    }
    return job->report->errors == errors || drv_fail(error, DRV_ERROR_FAILED, "not all of its files were copied");
}

gboolean drv_copy_batch_flush(DrvCopyBatch *self, GError **error)
{
    g_autoptr(DrvSelection) selection = g_steal_pointer(&self->selection);

    return !selection ||
           run_engine(self->job,
                      (DrvCopySpec){.source = self->source, .destination = self->destination, .selection = selection},
                      error);
}

gboolean drv_copy_batch_add(DrvCopyBatch *self, DrvStorage *from, const char *source, const char *relative,
                            GError **error)
{
    if (from != self->source.storage && !drv_copy_batch_flush(self, error))
        return FALSE;
    if (!self->selection) {
        g_free(self->source.path);
        self->source = (DrvLocation){from, drv_path_parent(source)};
        self->selection = drv_selection_new();
    }
    return drv_selection_add(self->selection, relative, DRV_REACH_TREE, source, error);
}

gboolean drv_hive_copy_tree(DrvHiveJob *job, DrvLocation source, DrvLocation destination, GError **error)
{
    return run_engine(job, (DrvCopySpec){.source = source, .destination = destination}, error);
}
