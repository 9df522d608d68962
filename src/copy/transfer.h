/* copy/transfer.h: one file: written aside, verified from end to end, and published. */
#pragma once
#include "copy/run.h"

/* Counts the file if it succeeds, and tells the job's hook. Damaged bytes are fetched or sent again. `destination` is
 * the file that is there now, or NULL. A failure with the attributes, once the data is in place, goes to the run.
 * Within a transaction the file is only prepared. `is_doubtful` may be NULL; see drv_run_note_doubts(). */
gboolean drv_transfer(DrvRun *run, const char *path, const DrvEntry *source, const DrvEntry *destination,
                      gboolean *is_doubtful, GError **error);
