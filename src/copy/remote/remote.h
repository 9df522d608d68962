/* copy/remote/remote.h: the driver's side of a job on YARN.
 *
 * The driver plans as ever, but its workers post the steps that read data as requests. A round has tasks run those.
 * Each file then goes to a worker again, with its task_result: so the driver alone deletes, commits and keeps the job's
 * lists.
 */
#pragma once
#include "copy/plan/bulk/private.h"

/* `memo` is the worker's item. */
typedef void (*DrvSettle)(DrvRun *run, GBytes *memo, const DrvCopyResult *task_result);

/* NULL unless the job has a yarn, and is no dry run. */
DrvRemote *drv_remote_new(DrvRun *run, DrvSettle settle, guint threads);
void drv_remote_free(DrvRemote *self);

typedef struct {
    const char *path;
    const DrvEntry *source, *destination; /* the latter may be NULL */
    const DrvBulkRow *output;             /* if a step takes all its members, and their codecs */
    gboolean compares, compares_contents; /* the second is drv_bulk_compare() in place of drv_compare() */
    gboolean copies, converts;            /* unless they are found equal; the second is drv_bulk_convert() */
    guint32 hidden;                       /* see copy/attributes/modes.h */
    gboolean is_deferred;                 /* a commit will publish it */
} DrvCopyRequest;

/* From any thread. FALSE: the caller must do it itself, as always where `self` is NULL. */
gboolean drv_remote_submit(DrvRemote *self, const DrvCopyRequest *request, GBytes *memo);

/* Once the workers are idle: runs and settles what they have posted. A failure stops the run. Takes NULL. */
void drv_remote_run(DrvRemote *self);

/* Once no prepared file waits for a commit: removes what lost attempts have left. Takes NULL. */
void drv_remote_clean_up(DrvRemote *self);
