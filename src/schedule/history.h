/* schedule/history.h: what is remembered of one job, in STATE/JOB/history.json. Only the holder of the lock in that
 * directory changes it. Times are seconds since 1970. */
#pragma once
#include "base/text.h"
#include "schedule/jobs_file.h"
#include "state/lock.h"

typedef struct {
    gint64 began; /* 0: there was no such run */
    double seconds;
    guint64 bytes, attempts;
} DrvRunRecord;

typedef struct {
    DrvRunRecord success, last;
    char *error;          /* why the last run failed; NULL if it did not */
    gint64 running_since; /* of a run that has not recorded its end, or 0 */
    guint64 successes;    /* so far */
    guint64 failures;     /* since the last success */
    guint64 followed;     /* the sum of the `successes` of the jobs in `after`, when the last success began */
    guint alerted;        /* the DrvAlertChannels that have heard of a failure, and not yet of its end */
    guint64 shrinks;      /* how many of its sources the last run found shrunk or gone */
    gboolean is_complete; /* that run failed for those alone, and did all its work */
} DrvJobHistory;

typedef enum { DRV_ALERT_WEBHOOK, DRV_ALERT_CLOUD_MONITOR, DRV_ALERT_COMMAND, DRV_ALERT_CHANNELS } DrvAlertChannel;

/* As in the file, and after "alert-" in the jobs file. */
extern const char *const drv_alert_channel_names[DRV_ALERT_CHANNELS];

char *drv_job_history_directory(const DrvJobsFile *file, const DrvScheduledJob *job);

/* A job without a file has an empty history. DRV_ERROR_MALFORMED if it is damaged. */
gboolean drv_job_history_load(DrvJobHistory *self, const char *directory, GError **error);
gboolean drv_job_history_parse(DrvJobHistory *self, const char *text, gsize length, GError **error);
gboolean drv_job_history_save(const DrvJobHistory *self, DrvStorage *local, const char *directory, GError **error);
void drv_job_history_clear(DrvJobHistory *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvJobHistory, drv_job_history_clear)

/* Ends the run under way. `error` is NULL for a success. */
void drv_job_history_record(DrvJobHistory *self, const DrvRunRecord *run, const char *error);

/* Ends it as one whose process has died. */
void drv_job_history_record_death(DrvJobHistory *self);
