/* state/journal.h: what one run has under way, kept at the destination for whoever must finish or undo it.
 *
 * A journal is the directory run-ID in the state folder: a lock that lives as long as the run, and named records.
 * A later run takes over a dead run's journal by taking its lock. */
#pragma once
#include "state/folder.h"

typedef struct DrvJournal DrvJournal; /* may be shared between threads, each with records of its own */

typedef struct {
    char *name;
    json_t *body;
    gint64 time; /* of writing, by the store's clock */
} DrvRecord;

/* `folder` must outlive its journals. */
DrvJournal *drv_journal_begin(DrvStateFolder *folder, GError **error);

/* A live run's journal, for a process that works for that run: it holds no lock, and may only be left. */
DrvJournal *drv_journal_join(DrvStateFolder *folder, const char *directory);

/* The journals of all dead runs, now ours: an array of DrvJournal. Those of live runs are left alone. */
GPtrArray *drv_journal_take_dead(DrvStateFolder *folder, GError **error);

/* The directories of all journals, live or dead. */
GPtrArray *drv_journal_list(DrvStateFolder *folder, GError **error);

/* Removes the journal and frees `self`. */
void drv_journal_end(DrvJournal *self);

/* Frees `self`, and leaves the journal for a later run. */
void drv_journal_leave(DrvJournal *self);

const char *drv_journal_run_id(const DrvJournal *self);

/* For files of the owner's that are too long to be records. Their names must not end in .json. */
const char *drv_journal_directory(const DrvJournal *self);

/* With DRV_CAP_WRITE_BACK: the time, in nanoseconds, before which all that the run wrote is on disk. At first that is
 * when the journal began. 0 if it is not known. */
gboolean drv_journal_set_flushed(DrvJournal *self, gint64 time, GError **error);
gint64 drv_journal_get_flushed(const DrvJournal *self);

/* As drv_lock_check(). */
gboolean drv_journal_check(DrvJournal *self, GError **error);

/* Writes or replaces a record in one step. */
gboolean drv_journal_put(DrvJournal *self, const char *name, const DrvFormat *format, json_t *body, GError **error);
gboolean drv_journal_remove(DrvJournal *self, const char *name, GError **error);

/* An array of DrvRecord. It fails unless every record has this format. */
GPtrArray *drv_journal_read(DrvJournal *self, const DrvFormat *format, GError **error);
