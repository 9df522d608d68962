/* schedule/job_state.h: how a job stands now, from its history, its lock and the jobs that it comes after. */
#pragma once
#include "schedule/history.h"

typedef struct {
    const DrvScheduledJob *job;
    DrvJobHistory history; /* a run whose process has died counts as failed */
    char *start_error;     /* why it cannot start, which the history cannot say; or NULL */
    gint64 now;
    gboolean is_running, has_died;
    gboolean is_due;
    gboolean is_ahead;          /* its last success lies so far in the future that a clock was wrong */
    guint64 upstream_successes; /* the sum of the `successes` of the jobs in `after` */
    gint64 next;                /* when it is or became due; 0 if that is not known */
    gint64 deadline;            /* from when it is overdue; G_MAXINT64 if nothing is expected of it */
} DrvJobState;

/* `is_locked`: the caller holds the job's lock. After an error the job stands as one that never ran. */
gboolean drv_job_state_read(DrvJobState *self, const DrvJobsFile *file, const DrvScheduledJob *job, gboolean is_locked,
                            GError **error);

/* Looks for a `start_error`: a history that the last run could not keep, or that the next cannot. It only reads. */
void drv_job_state_probe(DrvJobState *self, const DrvJobsFile *file);
void drv_job_state_clear(DrvJobState *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvJobState, drv_job_state_clear)

static inline gboolean drv_job_state_is_overdue(const DrvJobState *self)
{
    return self->now > self->deadline;
}

/* Says why it is overdue, if it is. */
gboolean drv_job_state_expect_on_time(const DrvJobState *self, GError **error);

/* Why it stands as failed, or NULL. */
static inline const char *drv_job_state_failure(const DrvJobState *self)
{
    return self->start_error ?: self->history.error;
}

/* A `start_error` counts as one. */
static inline guint64 drv_job_state_failures(const DrvJobState *self)
{
    return self->history.failures + (self->start_error != NULL);
}

/* "failed", "overdue", "running", "due" or "ok": the first that holds. */
const char *drv_job_state_name(const DrvJobState *self);

/* For results and alerts: the fields that docs/schedule.md lists. */
json_t *drv_job_state_json(const DrvJobState *self);
