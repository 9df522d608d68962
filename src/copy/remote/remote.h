/* copy/remote/remote.h: the driver's side of a copy on YARN.
 *
 * The driver plans as ever, but its workers submit the steps that read data as requests. A YARN job's tasks run those.
 * Each file then goes to a worker again, with its result: so the driver alone deletes, commits and keeps the lists. */
#pragma once
#include "copy/execute/transfer.h"

typedef struct DrvRemote DrvRemote;

/* NULL unless the job runs on YARN, and is no dry run. */
DrvRemote *drv_remote_new(DrvRun *run);
void drv_remote_free(DrvRemote *self);

typedef struct {
    const DrvAction *action;
    gboolean compares;
    gboolean copies;      /* unless the two are found equal */
    gboolean is_deferred; /* a commit will publish it */
} DrvCopyRequest;

/* From any thread. `item` is the worker's. FALSE: the caller must do it itself. */
gboolean drv_remote_submit(DrvRemote *self, const DrvCopyRequest *request, GBytes *item);

/* Once the workers are idle: runs what they have submitted, and finishes it. A failure stops the run. Takes NULL. */
void drv_remote_run(DrvRemote *self);

/* Once no prepared file waits for a commit: removes what lost attempts have left. Takes NULL. */
void drv_remote_clean_up(DrvRemote *self);
