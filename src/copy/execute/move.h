/* copy/execute/move.h: the one way in which a source is deleted, for every command that moves. */
#pragma once
#include "copy/commit/commit.h"

typedef struct DrvMoves DrvMoves;

DrvMoves *drv_moves_new(void);
void drv_moves_free(DrvMoves *self);

typedef struct {
    const char *path;   /* relative to the source's root */
    DrvEntry source;    /* as it was copied, or compared */
    const char *output; /* holds its bytes, on disk; relative to the destination's root. NULL: it was checked before */
    gboolean is_doubtful; /* see drv_run_note_doubts() */
} DrvMoved;

/* Before the copy: refuses a source that cannot be read again without something that its output would lack. */
gboolean drv_move_check_source(const DrvRun *run, const DrvEntry *source, gboolean is_converted, GError **error);

/* Whether `copy`, which has the right bytes, also has the source's metadata as far as its store can hold that. */
gboolean drv_move_has_metadata(const DrvEntry *source, const DrvEntry *copy);

/* Deletes a source whose copy is verified and durable, if it is closed and unchanged, and not reached through a link.
 * One that is gone is no error. DRV_ERROR_CHANGED: it is not the file that was copied. */
gboolean drv_move_delete_source(DrvRun *run, const DrvMoved *moved, GError **error);

/* Deals with the sources of a file that is copied or, with `was_skipped`, equal, if the job moves. They are deleted at
 * once, or with the next batch on an object store, or by the publication's commit, or by drv_move_delete_deferred(). A
 * failure with one of them goes to the report. */
gboolean drv_move_sources(DrvRun *run, const DrvAction *action, const DrvPublication *publication, gboolean was_skipped,
                          GError **error);

/* Deletes those whose batch is not full yet. No worker may be running. */
void drv_move_delete_waiting(DrvRun *run);

/* The sources of a move that preserves attributes wait until those are all stored, and then go only if nothing has
 * failed: a sidecar is written last, and deleting a file changes its directory's mtime. */
void drv_move_delete_deferred(DrvRun *run);

/* Removes a directory of the source, unless it still holds something. The second must follow the last of them. */
void drv_move_remove_directory(DrvRun *run, const char *directory);
void drv_move_end_directories(DrvRun *run);
