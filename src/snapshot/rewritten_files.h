/* snapshot/rewritten_files.h: a snapshot diff compares lengths and attributes, but no times. So it misses a file that
 * was truncated, and then appended to up to its old length. Only a listing shows that, by the mtime. */
#pragma once
#include "copy/spec.h"
#include "snapshot/snapshot_dir.h"

#define DRV_TRUST_DIFF_KEY "drover.snapshot.trust.diff"

/* Adds each file that both snapshots have with one length, but that was written between them, to the plan as modified.
 * The spec gives the limits. */
gboolean drv_rewritten_files_add(DrvDiffPlan *plan, const DrvSnapshotDir *directory, const char *earlier,
                                 const char *later, const DrvCopySpec *spec, GError **error);
