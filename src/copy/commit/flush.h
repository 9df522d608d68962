/* copy/commit/flush.h: a destination on local disk has what a run writes only in memory, until it is flushed.
 *
 * A run flushes every few seconds and at its end, and its journal says when it last did. After a power cut, a file that
 * was written later may have its size and its mtime but not its bytes. */
#pragma once
#include "copy/run.h"

/* Once the dead runs' journals are taken over. */
gboolean drv_flush_begin(DrvRun *run, GError **error);

/* A failure stops the run, and keeps its journal. */
gboolean drv_flush(DrvRun *run);

/* Before the journal ends. */
void drv_flush_end(DrvRun *run);

/* Whether a dead run may have left this file of the destination unflushed. */
gboolean drv_flush_is_in_doubt(const DrvRun *run, const DrvEntry *destination);
