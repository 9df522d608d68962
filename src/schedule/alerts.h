/* schedule/alerts.h: tells each channel of a jobs file once that a job fails, and once that it works again. */
#pragma once
#include "base/report.h"
#include "schedule/job_state.h"

/* Whether the channels can be used as far as that shows without trying: DRV_ERROR_USAGE otherwise. */
gboolean drv_alerts_check(const DrvJobsFile *file, GError **error);

/* Tells each channel that has yet to hear it of the job's `failure`, or with NULL of its end, and notes that in the
 * history, which the caller saves. An alert that cannot be sent is reported as an error, and stays to be sent. */
void drv_alerts_send(const DrvJobsFile *file, DrvJobState *state, const char *failure, DrvReport *report);

/* The same without the job's lock or a place for its history; see flag_files.h. A failure that `blocks` the job makes
 * it stand as failed. */
void drv_alerts_send_unrecorded(const DrvJobsFile *file, const DrvScheduledJob *job, const char *failure,
                                gboolean blocks, DrvReport *report);
