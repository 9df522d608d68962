/* copy/execute/transfer.h: copies one file: written aside, verified, and then published or left to a commit. */
#pragma once
#include "copy/execute/task_result.h"

typedef struct {
    const DrvAction *action;
    const DrvAttributes *wanted;
    const char *duplicate;    /* see DrvCopyHooks; or NULL */
    gboolean may_be_done;     /* an earlier attempt of this task may have published it */
    DrvSplitFile *split_file; /* whose parts tasks have written; or NULL */
} DrvTransferOrder;

/* All of it: the attributes, the bytes, the counters and the job's hook. With a task's result, what is left of that. */
gboolean drv_transfer(DrvRun *run, const DrvAction *action, const DrvCopyResult *task_result,
                      DrvPublication *publication, GError **error);

/* A task's share: the bytes and the counters. */
gboolean drv_transfer_bytes(DrvRun *run, const DrvTransferOrder *order, DrvPublication *publication, GError **error);

/* A file whose parts are written by tasks. drv_transfer() finishes it, and copies what they have not. */
struct DrvSplitFile {
    DrvPendingFile *pending;
    DrvEntry *source;    /* the version that the parts must be of */
    guint64 adopted;     /* bytes */
    gboolean unverified; /* as in DrvReader */
};

/* NULL if the file cannot be written in that way. Any cause of failure is left for the whole transfer to meet. */
DrvSplitFile *drv_split_file_new(DrvRun *run, const DrvTransferOrder *order, gboolean is_deferred);
void drv_split_file_free(DrvSplitFile *self);
