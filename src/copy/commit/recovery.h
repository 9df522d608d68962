/* copy/commit/recovery.h: makes a copy safe to kill. It names and journals this run's unpublished files, and finishes
 * or removes those of dead runs. The journal starts with the first file that could be left behind. */
#pragma once
#include "state/journal.h"

typedef struct DrvRecovery DrvRecovery; /* may be shared between threads */

/* Takes over the journals of the destination's dead runs. Takes `state_folder`. */
DrvRecovery *drv_recovery_new(DrvStateFolder *state_folder, GError **error);

/* For a task of another run, whose id and journal it uses. `journal` is a directory, or NULL if that run has none. Its
 * names are its own, as long as no other task has that `serial`. */
DrvRecovery *drv_recovery_new_for_task(DrvStorage *storage, const char *run_id, const char *journal, guint serial);
void drv_recovery_free_for_task(DrvRecovery *self);

/* Once the journal has begun: the id in this run's temporary names, and a new plain one. */
const char *drv_recovery_run_id(const DrvRecovery *self);
char *drv_recovery_temp_name(DrvRecovery *self);

/* Whether something of this run's could not be removed, or is part of an unfinished commit. */
gboolean drv_recovery_has_remains(const DrvRecovery *self);

/* While this run has no pending files: discards those that its lost tasks have journaled. */
void drv_recovery_discard_abandoned(DrvRecovery *self);

/* Once every file has had its turn: removes the dead runs' pending files that none went on with. */
void drv_recovery_discard_unwanted(DrvRecovery *self);

/* `is_complete`: the whole destination was swept, so that the dead runs' journals can go. What could not be removed
 * stays in its journal, for the next run. */
void drv_recovery_end(DrvRecovery *self, gboolean is_complete);

/* Whether dead runs may have left files, and whether this is one. The first takes NULL. */
gboolean drv_recovery_sweeps(const DrvRecovery *self);
gboolean drv_recovery_is_leftover(const DrvRecovery *self, const char *name);

/* DRV_ERROR_UNREACHABLE if another run has taken this one for dead. Call it before each publish and delete. */
gboolean drv_recovery_check(DrvRecovery *self, GError **error);

/* Starts the journal, so that a later run can tell that this one died. */
gboolean drv_recovery_begin(DrvRecovery *self, GError **error);

/* The same, for work that cannot do without one. */
DrvJournal *drv_recovery_journal(DrvRecovery *self, GError **error);

/* NULL until it has begun, and if it could not. */
DrvJournal *drv_recovery_begun_journal(const DrvRecovery *self);

/* The earliest drv_journal_get_flushed() of the dead runs; G_MAXINT64 if there are none. */
gint64 drv_recovery_unflushed_since(const DrvRecovery *self);

/* The directories of the journals that were taken over or, with `all`, of every journal but our own. */
GPtrArray *drv_recovery_other_journals(DrvRecovery *self, gboolean all, GError **error);

/* The dead run's journal in that directory, or NULL. */
DrvJournal *drv_recovery_inherited(const DrvRecovery *self, const char *directory);

/* Leaves a journal for a later run. NULL is our own. */
void drv_recovery_keep(DrvRecovery *self, const DrvJournal *journal);

/* One unpublished file. */
typedef struct DrvPendingFile DrvPendingFile;

typedef struct {
    const char *path;   /* relative to the root */
    const char *source; /* see drv_transfer_source() */
    gboolean may_resume;
} DrvPendingOrigin;

/* Goes on with a dead run's pending file of the same source, or starts a new one. `spec` needs no temporary name. */
DrvPendingFile *drv_pending_file_start(DrvRecovery *recovery, const DrvPendingOrigin *origin, const DrvWriteSpec *spec,
                                       GError **error);
DrvWriter *drv_pending_file_writer(const DrvPendingFile *self);
gboolean drv_pending_file_publish(DrvPendingFile *self, GError **error);

/* The name of its record in our own journal, or NULL. */
const char *drv_pending_file_record_name(const DrvPendingFile *self);

/* From now on the file and that record are the caller's, to publish or discard by the writer's handle. */
void drv_pending_file_detach(DrvPendingFile *self);

/* Aborts the file unless it was published or handed over. */
void drv_pending_file_free(DrvPendingFile *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvPendingFile, drv_pending_file_free)
