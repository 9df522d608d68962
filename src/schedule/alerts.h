/* schedule/alerts.h: tells each channel of a jobs file once that a job fails, and once that it works again. */
#pragma once
#include "base/report.h"
#include "schedule/standing.h"

/* Whether the channels can be used as far as that shows without trying: DRV_ERROR_USAGE otherwise. */
gboolean drv_alerts_check(const DrvJobsFile *file, GError **error);

/* Sends what each channel has yet to hear, and notes that in the history, which the caller saves. An alert that
 * cannot be sent is reported as an error, and stays to be sent. */
void drv_alerts_send(const DrvJobsFile *file, DrvStanding *standing, DrvReport *report);
