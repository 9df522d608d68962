/* copy/commit/committer.h: sets up and ends a run at its destination: the lock, the journal and the transaction. */
#pragma once
#include "copy/run.h"

/* For a run that writes. Ordered work takes the lock first, unless the caller has it. Then the commits of dead runs
 * are finished.  */
gboolean drv_committer_setup(DrvRun *run, GError **error);

/* Once no worker runs: publishes the transaction, if there is one, or after any trouble discards it. A failure stops
 * the run. Files that are written afterwards are published one by one. */
void drv_committer_commit(DrvRun *run);

/* Once no more files will be written: flushes them, and removes the journal. */
void drv_committer_end_journal(DrvRun *run);

/* The same if it is not done yet, and then releases the lock. */
void drv_committer_cleanup(DrvRun *run);
