/* copy/commit/private.h: a run's state at its destination, which only this folder sees. */
#pragma once
#include "copy/commit/committer.h"

struct DrvCommitter {
    DrvRecovery *recovery;
    DrvWriterLock *lock;           /* the spec's, our own, or NULL */
    DrvStateFolder *locked_folder; /* if it is our own */
    DrvCommit *transaction;
    atomic_bool has_gaps;
    DrvTicker *flusher;
    gboolean follows_unflushed_run;
    gint64 unflushed_since;
};
