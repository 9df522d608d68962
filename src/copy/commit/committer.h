/* copy/commit/committer.h: sets up and ends a run at its destination: the lock, the journal and the transaction. */
#pragma once
#include "copy/commit/recovery.h"
#include "copy/run.h"

typedef struct DrvCommit DrvCommit;
typedef struct DrvCommitter DrvCommitter;

DrvCommitter *drv_committer_new(void);
void drv_committer_free(DrvCommitter *self);

/* For a run that writes. Ordered work takes the lock first, unless the caller has it. Then the commits of dead runs
 * are finished.  */
gboolean drv_committer_setup(DrvRun *run, GError **error);

/* In its place, for a task on YARN. It takes `recovery`. */
void drv_committer_join(DrvRun *run, DrvRecovery *recovery);

/* NULL if nothing is to be written, and once the journal has ended. */
DrvRecovery *drv_committer_recovery(const DrvRun *run);

/* What takes the prepared files; NULL if each is published by itself. */
DrvCommit *drv_committer_transaction(const DrvRun *run);
DrvWriterLock *drv_committer_lock(const DrvRun *run);

/* Call it before each publish and delete: DRV_ERROR_UNREACHABLE if another run has taken this one for dead. */
gboolean drv_committer_check(DrvRun *run, GError **error);

/* Some directory of the destination was not seen whole, so the journals of dead runs must stay. */
void drv_committer_note_gap(DrvRun *run);

/* Once all is planned: removes the unfinished files of dead runs that no transfer has resumed. */
void drv_committer_discard_unwanted(DrvRun *run);

/* Once no worker runs: publishes the transaction, if there is one, or after any trouble discards it. A failure stops
 * the run. Files that are written afterwards are published one by one. */
void drv_committer_commit(DrvRun *run);

/* Once no more files will be written: flushes them, and removes the journal. */
void drv_committer_end_journal(DrvRun *run);

/* The same if it is not done yet, and then releases the lock. */
void drv_committer_cleanup(DrvRun *run);
