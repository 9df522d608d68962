/* schedule/status.h: how all jobs of a file stand, for people and for Prometheus. */
#pragma once
#include "base/report.h"
#include "schedule/jobs_file.h"

/* A table of results, and an error for each job that has failed or is overdue. It changes nothing. */
void drv_schedule_status(const DrvJobsFile *file, DrvReport *report);

/* Replaces the file of metrics in one step, if the jobs file names one. */
gboolean drv_schedule_write_metrics(const DrvJobsFile *file, GError **error);
