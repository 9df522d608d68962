/* snapshot/replay.h: brings a destination from one snapshot of its source to another.
 *
 *     prepare -> save the journal -> park -> place -> copy -> purge -> (the caller records it) -> remove the journal
 *
 * Each phase can be repeated. Nothing is deleted for good before all is copied. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"
#include "snapshot/replay_journal.h"

typedef struct {
    DrvCopySpec spec; /* with the live source. Its lock is NULL in a dry run, and its filter if nothing is left out. */
    DrvReport *report;
    DrvStateFolder *folder;
    const char *tree;                                          /* the source as it is in the later snapshot, or NULL */
    void (*on_file)(const DrvOutcome *outcome, gpointer data); /* beside the spec's; or NULL */
    gpointer on_file_data;

    /* For moving and purging. */
    DrvReplayJournal *journal;
    gboolean reconciles; /* a full comparison follows, so a rename that HDFS refuses across zones is left out */
} DrvDiffReplay;

/* Flags in a journal's head. */
#define DRV_REPLAY_WHOLE "whole"       /* the whole tree is copied, not a list of paths */
#define DRV_REPLAY_DELETES "deletes"   /* and what the source lacks is deleted */
#define DRV_REPLAY_DOUBTS "doubts"     /* what is renamed is compared too */
#define DRV_REPLAY_RESCANS "rescans"   /* afterwards, any file that is missing or has another size is copied */
#define DRV_REPLAY_NO_MOVES "no_moves" /* the renames and removals were done by an earlier run */

/* Makes the state folder's description, and takes its lock unless this is a dry run. */
gboolean drv_replay_open(DrvDiffReplay *self, const DrvCopySpec *spec, DrvReport *report, GError **error);
void drv_replay_clear(DrvDiffReplay *self);

/* Fills a journal from what the destination holds now, and saves it. `plan` is NULL for the whole tree. */
gboolean drv_replay_prepare(const DrvDiffReplay *self, DrvReplayJournal *journal, DrvDiffPlan *plan, GError **error);

/* Park and place. */
gboolean drv_replay_move(const DrvDiffReplay *self, GError **error);

/* Deletes what is still parked. */
gboolean drv_replay_purge(const DrvDiffReplay *self, GError **error);

/* Moves, copies and purges. A failure with one file makes it fail too. `earlier`, if not NULL, is the tree that the
 * destination equalled, on the source's store. */
gboolean drv_replay_run(const DrvDiffReplay *self, DrvReplayJournal *journal, DrvLocation source, const char *earlier,
                        GError **error);

static inline gboolean drv_replay_renames(const DrvDiffReplay *self)
{
    return drv_storage_can(self->spec.destination.storage, self->spec.destination.path, DRV_CAP_RENAME);
}

/* What the destination has at a relative path. NULL without an error if nothing. */
DrvEntry *drv_replay_find(const DrvDiffReplay *self, const char *path, GError **error);
