/* copy/commit/commit.h: prepared files that are to be published together, and the sources that may go once they are.
 *
 * The list is saved in the run's journal before the first is published. From then on the commit only goes forward: a
 * run that inherits the journal finishes it before it does anything else. */
#pragma once
#include "copy/commit/committer.h"
#include "copy/run.h"

/* Adding may be shared between threads. */
DrvCommit *drv_commit_new(DrvRun *run, GError **error);

/* What becomes of a prepared file, and what is then known of it. */
typedef struct {
    DrvCommit *commit; /* that takes it; NULL: it is published at once */
    char **line;       /* in a task, in place of `commit`: gets what drv_commit_add_line() takes */

    /* Results. See drv_run_note_doubts(). */
    guint64 size;
    gboolean is_open, is_doubtful;
    gboolean has_crc; /* not after an append */
    guint32 crc;
} DrvPublication;

/* The pending file of such a publication must be created as resumable. */
static inline gboolean drv_publication_is_deferred(const DrvPublication *self)
{
    return self->commit || self->line;
}

/* Publishes a prepared pending file at `path`, or leaves that to a commit. The caller still frees it. */
gboolean drv_publish_or_defer(DrvRun *run, const DrvPublication *publication, const char *path, DrvPendingFile *pending,
                              GError **error);

/* Takes the file that a task has prepared for `path`. */
gboolean drv_commit_add_line(DrvCommit *self, const char *path, const char *text, GError **error);

/* `path` is relative to the source's root, and `output`, which holds its bytes, to the destination's. NULL is an output
 * that was there already; only this run will then delete the source. */
void drv_commit_add_source(DrvCommit *self, const char *path, const DrvEntry *entry, const char *output);

/* Failures with single files go to the run's report. */
gboolean drv_commit_execute(DrvCommit *self, GError **error);

/* Discards the pending files, unless the commit was begun. */
void drv_commit_free(DrvCommit *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvCommit, drv_commit_free)

/* Finishes the commits of dead runs. Their sources are deleted only by a run that moves the same source. If the
 * run has the lock, a commit whose run is not yet known to be dead gives DRV_ERROR_LOCKED. */
gboolean drv_commit_finish_inherited(DrvRun *run, GError **error);
