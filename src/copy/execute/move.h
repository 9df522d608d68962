/* copy/execute/move.h: the one way in which a source is deleted, for every command that moves. */
#pragma once
#include "copy/run.h"

typedef struct {
    const char *path;       /* relative to the source's root */
    const DrvEntry *source; /* as it was copied, or compared */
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

/* The same for a job with `deletes_sources`; a failure goes to the report. `existing` is a copy that was skipped. */
void drv_move_conclude(DrvRun *run, const DrvMoved *moved, const DrvEntry *existing);
