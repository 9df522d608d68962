/* snapshot/replay_journal.h: the journal of a replay: all its steps, saved at the destination before the first is
 * taken. */
#pragma once
#include "snapshot/plan.h"
#include "state/writer_lock.h"

typedef struct {
    json_t *head;    /* the owner's account of where the steps lead */
    DrvSpool *tasks; /* in order */
    gboolean is_resumed, is_parked;
} DrvReplayJournal;

typedef struct {
    DrvStep step;
    const char *id;             /* of what is parked; "" if the destination lacks it, or cannot rename */
    guint64 files, directories; /* that a removal takes with it */
} DrvReplayStep;

/* Takes `head`. */
DrvReplayJournal *drv_replay_journal_new(json_t *head);
void drv_replay_journal_free(DrvReplayJournal *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvReplayJournal, drv_replay_journal_free)

gboolean drv_replay_journal_add(DrvReplayJournal *self, const DrvReplayStep *task, GError **error);

typedef gboolean (*DrvReplayStepVisit)(const DrvReplayStep *task, gpointer data, GError **error);
gboolean drv_replay_journal_each(const DrvReplayJournal *self, DrvReplayStepVisit visit, gpointer data, GError **error);

/* What an earlier run left unfinished. NULL without an error if there is nothing. */
DrvReplayJournal *drv_replay_journal_load(DrvStateFolder *folder, GError **error);
/* Only one without tasks may replace one that is unfinished, which it does in one step. */
gboolean drv_replay_journal_save(const DrvReplayJournal *self, DrvWriterLock *lock, GError **error);

/* Records that all is parked. From then on, a name may belong to another file than the tasks say. */
gboolean drv_replay_journal_set_parked(DrvReplayJournal *self, DrvWriterLock *lock, GError **error);
gboolean drv_replay_journal_remove(DrvWriterLock *lock, GError **error);
