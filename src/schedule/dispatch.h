/* schedule/dispatch.h: gives jobs their turns, several at a time. Two jobs of which one is in the other's `after`, or
 * that work on the same data, keep the order in which they would run one at a time. */
#pragma once
#include "base/thread.h"
#include "schedule/jobs_file.h"

typedef struct {
    const GPtrArray *jobs; /* of DrvScheduledJob, each once and after those in its `after` */
    guint limit;

    /* The URLs and paths that a command line works on. Not called with a limit of 1. */
    GStrv (*locations)(char **words);

    /* It is called with `mutex` held, and lets other jobs go on by releasing that while it waits. */
    void (*run)(const DrvScheduledJob *job, gpointer data);
    gpointer data;
    DrvMutex *mutex;
} DrvDispatch;

/* After a cancel it starts no further job, and waits for those that run. */
gboolean drv_dispatch_jobs(const DrvDispatch *dispatch, GError **error);
