/* copy/execute/delete.h: deletes what the source lacks: files in parallel, then directories, deepest first. Nothing is
 * deleted after any failure, and no directory with anything in it, so that only what was listed can go. */
#pragma once
#include "copy/run.h"

/* Call it when all else has ended. FALSE if anything that was doomed is still there. */
gboolean drv_delete_extras(DrvRun *run, guint threads);
