#include "hive/migrate/copy.h"

#include "copy/engine.h"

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
    if (!drv_copy_run(&spec, job->report, error)) {
        if (error && drv_error_is(*error, DRV_ERROR_USAGE))
            drv_error_recode(error, DRV_ERROR_FAILED);
        return FALSE;
    }
    return job->report->errors == errors || drv_fail(error, DRV_ERROR_FAILED, "not all of its files were copied");
}
