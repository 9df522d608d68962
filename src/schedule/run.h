/* schedule/run.h: runs the jobs of a file that are due, as many at a time as the file allows. */
#pragma once
#include "base/report.h"
#include "schedule/jobs_file.h"

typedef struct {
    /* For the runner to call every so often while it waits. */
    void (*tick)(gpointer data);
    gpointer data;

    guint64 bytes;
    guint64 shrinks;      /* sources that it found shrunk or gone, each of which is an error */
    gboolean is_complete; /* it had no other */
    char *summary;        /* what was done, for people; the caller frees it. May be NULL. */
    gboolean is_final;    /* another attempt would fail in the same way */
} DrvJobAttempt;

/* Runs the job's command line once, within its timeout, and ends soon after a cancel. */
typedef gboolean (*DrvJobRunner)(const DrvScheduledJob *job, DrvJobAttempt *attempt, gpointer data, GError **error);

typedef struct {
    const GPtrArray *names; /* of the jobs to look at; NULL: all */
    gboolean force, dry_run;
    DrvJobRunner attempt; /* may be called from several threads at once */
    gpointer data;
    GStrv (*locations)(char **words); /* see dispatch.h */
} DrvScheduleOptions;

/* A job that fails is an error in the report, and the rest go on. */
gboolean drv_schedule_run(const DrvJobsFile *file, const DrvScheduleOptions *options, DrvReport *report,
                          GError **error);

/* Tells the channels and the metrics, as far as the file still names them, that no job runs because of `mistake`. */
void drv_schedule_report_mistake(const char *path, const char *mistake, DrvReport *report);
