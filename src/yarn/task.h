/* yarn/task.h: one attempt at one shard, in a YARN container. Another attempt at the same shard may be running. */
#pragma once
#include "base/report.h"
#include "storage/storage.h"

typedef struct DrvTask DrvTask; /* may be shared between threads */

typedef struct {
    const json_t *description;
    DrvReport
        *report; /* its counters and events reach the driver, and YARN's counters and the progress while it runs */
    guint64 memory;
    guint at_once; /* how many tasks of this application may run together */
    guint serial; /* different for every attempt of every shard and application of the job; from 1, and below 1 << 23 */
    gboolean is_retry;
} DrvTaskFacts;

const DrvTaskFacts *drv_task_facts(const DrvTask *self);

/* The store that the driver shared under that number. It lives as long as the task. */
DrvStorage *drv_task_storage(DrvTask *self, guint number, GError **error);

/* Visits the shard's items in the order in which they were added. `item` is valid during the call. */
typedef gboolean (*DrvTaskVisit)(guint64 number, GBytes *item, gpointer data, GError **error);
gboolean drv_task_each(DrvTask *self, DrvTaskVisit visit, gpointer data, GError **error);

/* Gives an item's result, once. It may be empty. */
gboolean drv_task_answer(DrvTask *self, guint64 number, const GByteArray *result, GError **error);

/* The work of one kind of task. It is cancelled, through its context, if the driver dies. FALSE fails the attempt,
 * which YARN tries again; if the last fails too, the driver shows `error`. */
typedef gboolean (*DrvTaskMain)(DrvTask *task, GError **error);

/* Returns once the driver was lately known to be alive and to want this work. Call it before a step that would do harm
 * from an attempt that has been paused or cut off. It contacts nothing itself. */
gboolean drv_task_confirm(DrvTask *self, GError **error);

/* Adds to a counter on YARN's pages that is not one of the report's. */
void drv_task_count(const char *name, gint64 more);

/* A copy of what drv_yarn_share_conf() was given. */
DrvConf *drv_task_conf(const DrvTask *self);

typedef struct {
    const char *name;
    DrvTaskMain main;
} DrvTaskKind;

/* The whole life of a container's process: it takes over the thread's context, the standard streams and the
 * environment. `kinds` ends with a NULL name. */
gboolean drv_task_serve(const DrvTaskKind *kinds, GError **error);
