/* copy/commit/layout.h: lets a rerun of one of Hadoop's commands go on with the layout of the run that did not finish.
 *
 * Those commands copy a directory as the target if that is missing, and into it if it exists. So a run that creates
 * its target first saves a marker, which says whose copy that is, and removes it once all has succeeded. */
#pragma once
#include "copy/run.h"

/* Whether `target` is an unfinished copy of `source`. FALSE without an error: it is not. */
gboolean drv_layout_is_unfinished(DrvLocation source, DrvLocation target, GError **error);

/* For the engine, before and after it creates the root of a job with `records_layout`. */
void drv_layout_record(DrvRun *run, gboolean is_created);

gboolean drv_layout_remove(DrvLocation target, GError **error);
