/* copy/execute/delete.h: deletes what the source lacks: files in parallel, then directories, deepest first. Nothing is
 * deleted after any failure, and no directory with anything in it, so that only what was listed can go. */
#pragma once
#include "copy/run.h"

/* For the planners. The second keeps `path`, and so the directories above it. */
void drv_delete_later(DrvRun *run, const char *path, DrvEntryType type);
void drv_delete_keep(DrvRun *run, const char *path);
gboolean drv_delete_is_planned(const DrvRun *run);

/* Call it when all else has ended. FALSE if anything that was to go is still there. */
gboolean drv_delete_extras(DrvRun *run);
