/* copy/recovery.h: makes a copy safe to kill. It names and journals this run's unpublished files, and finishes or
 * removes those of dead runs. The journal starts with the first file that could be left behind. */
#pragma once
#include "storage/storage.h"

typedef struct DrvRecovery DrvRecovery; /* may be shared between threads */

/* Takes over the journals of the destination's dead runs. */
DrvRecovery *drv_recovery_new(DrvStorage *storage, const char *root, DrvEntryType root_type, GError **error);

/* Once every file has had its turn: removes the dead runs' drafts that none went on with. */
void drv_recovery_discard_unwanted(DrvRecovery *self);

/* `is_complete`: the whole destination was swept, so that the dead runs' journals can go. What could not be removed
 * stays in its journal, for the next run. */
void drv_recovery_end(DrvRecovery *self, gboolean is_complete);

/* Whether dead runs may have left files, and whether this is one. */
gboolean drv_recovery_sweeps(const DrvRecovery *self);
gboolean drv_recovery_is_litter(const DrvRecovery *self, const char *name);

/* DRV_ERROR_UNREACHABLE if another run has taken this one for dead. Call it before each publish and delete. */
gboolean drv_recovery_check(DrvRecovery *self, GError **error);

/* Starts the journal, so that a later run can tell that this one died. */
gboolean drv_recovery_begin(DrvRecovery *self, GError **error);

/* One unpublished file. */
typedef struct DrvDraft DrvDraft;

typedef struct {
    const char *path;   /* relative to the root */
    const char *source; /* see drv_transfer_source() */
    gboolean may_resume;
} DrvDraftOrigin;

/* Goes on with a dead run's draft of the same source, or starts a new one. `spec` needs no temporary name. */
DrvDraft *drv_draft_start(DrvRecovery *recovery, const DrvDraftOrigin *origin, const DrvWriteSpec *spec,
                          GError **error);
DrvWriter *drv_draft_writer(const DrvDraft *self);
gboolean drv_draft_publish(DrvDraft *self, GError **error);

/* Aborts the file unless it was published. */
void drv_draft_free(DrvDraft *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvDraft, drv_draft_free)
