/* snapshot/grown_files.h: a file that was open at a snapshot goes on growing in it, and no diff shows that. So a copy
 * that was made from the snapshot lacks the file's end. */
#pragma once
#include "copy/spec.h"
#include "snapshot/snapshot_dir.h"

/* Adds each file that is longer in the source's snapshot `earlier` than at the destination to the plan, as modified, if
 * `later` still has it. It looks only into directories whose total lengths differ. */
gboolean drv_grown_files_add(DrvDiffPlan *plan, const DrvSnapshotDir *source, const char *earlier, const char *later,
                             DrvLocation destination, GError **error);
