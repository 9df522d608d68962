/* job/job.h: what drover's own code needs of a job, beyond the public API. */
#pragma once
#include "base/error.h"
#include "drover.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(drover_job, drover_job_free)

/* Makes an error of drover_job_error() and its hint, and yields FALSE. */
gboolean drv_job_fail(drover_job *job, DrvErrorCode code, GError **error);

/* Whether drover_job_submit() would accept the settings. */
gboolean drv_job_check(drover_job *job, GError **error);

/* Its command's settings, as they have been set so far. */
gconstpointer drv_job_settings(const drover_job *job);
