/* snapshot/snapshot_growth.h: a file that was open at a snapshot goes on growing in it, and no diff shows that. So a
 * sync records sizes before it copies from a snapshot, and the next one looks whether they still hold. */
#pragma once
#include "snapshot/open_files.h"
#include "snapshot/snapshot_dir.h"

/* For the snapshot that `head` names as "to". It sets "open_files", the sizes of the files that were found open after
 * the snapshot was taken. Where that list is NULL, long or in doubt, it sets "length" instead, the total of the whole
 * tree, which keeps a NameNode busy. */
gboolean drv_snapshot_note_sizes(const DrvSnapshotDir *source, DrvOpenFiles *open_files, json_t *head, GError **error);

/* Whether the snapshot `name` differs from what `marker` has of those. On any doubt it does.
 * `plan` leads on from that snapshot; it is NULL if what it renames is copied anew. */
gboolean drv_snapshot_has_grown(const DrvSnapshotDir *source, const char *name, const json_t *marker,
                                DrvDiffPlan *plan);
