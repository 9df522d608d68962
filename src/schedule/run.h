/* schedule/run.h: runs the jobs of a file that are due, one at a time. */
#pragma once
#include "base/report.h"
#include "schedule/jobs_file.h"

typedef struct {
    guint64 bytes;
    char *summary;     /* what was done, for people; the caller frees it. May be NULL. */
    gboolean is_final; /* another attempt would fail in the same way */
} DrvAttempt;

/* Runs the job's command line once, within its timeout, and ends soon after a cancel. */
typedef gboolean (*DrvAttempter)(const DrvScheduledJob *job, DrvAttempt *attempt, gpointer data, GError **error);

typedef struct {
    const GPtrArray *names; /* of the jobs to look at; NULL: all */
    gboolean force, dry_run;
    DrvAttempter attempt;
    gpointer data;
} DrvScheduleOptions;

/* A job that fails is an error in the report, and the rest go on. */
gboolean drv_schedule_run(const DrvJobsFile *file, const DrvScheduleOptions *options, DrvReport *report,
                          GError **error);
