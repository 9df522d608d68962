/* schedule/job_queue.h: the order of jobs: each comes after those in its `after`, and otherwise as they were given. */
#pragma once
#include "schedule/jobs_file.h"

typedef struct DrvJobQueue DrvJobQueue;

/* Whether a job whose turn could come is to let all others that are ready go first. */
typedef gboolean (*DrvJobYields)(const DrvScheduledJob *job, gconstpointer data);

/* `jobs` may name one twice, and need not have all that they wait for. `yields` may be NULL. */
DrvJobQueue *drv_job_queue_new(const GPtrArray *jobs, DrvJobYields yields, gconstpointer data);
void drv_job_queue_free(DrvJobQueue *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvJobQueue, drv_job_queue_free)

/* The job that it gave before has had its turn. NULL is the end. */
const DrvScheduledJob *drv_job_queue_next(DrvJobQueue *self);

/* Of a circle of jobs that wait for each other, the last in `jobs`, and the one that it waits for. NULL if there is
 * none. `jobs` are all of a file's. */
const DrvScheduledJob *drv_jobs_find_circle(const GPtrArray *jobs, const DrvScheduledJob **through);
