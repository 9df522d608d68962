/* snapshot/snapshot_dir.h: the snapshots that show one directory, which may lie deep in a snapshottable one. The name
 * "" stands for the live tree. */
#pragma once
#include "base/report.h"
#include "snapshot/plan.h"
#include "storage/location/location.h"

typedef struct {
    DrvStorage *storage;
    char *root;  /* the snapshottable directory; NULL if there is none */
    char *scope; /* ours, relative to it */
    gboolean was_allowed_now;
} DrvSnapshotDir;

gboolean drv_snapshot_dir_find(DrvSnapshotDir *self, DrvLocation directory, GError **error);

/* The same, but a directory without snapshots is made snapshottable. */
gboolean drv_snapshot_dir_start(DrvSnapshotDir *self, DrvLocation directory, GError **error);
void drv_snapshot_dir_clear(DrvSnapshotDir *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvSnapshotDir, drv_snapshot_dir_clear)

/* The directory as a snapshot shows it. */
char *drv_snapshot_dir_path(const DrvSnapshotDir *self, const char *name);

/* When a snapshot was taken, in ms, which tells it from another of that name. DRV_ERROR_NOT_FOUND names it. */
gboolean drv_snapshot_dir_stamp(const DrvSnapshotDir *self, const char *name, gint64 *stamp, GError **error);

/* The bytes of all files in a snapshot. This grows while it holds files that are still being written. */
gboolean drv_snapshot_dir_length(const DrvSnapshotDir *self, const char *name, gint64 *length, GError **error);

DrvDiffPlan *drv_snapshot_dir_plan(const DrvSnapshotDir *self, const char *earlier, const char *later, gboolean undoes,
                                   GError **error);

/* Reports each change since a snapshot as a difference, and then fails with DRV_ERROR_CHANGED. drover's own files do
 * not count, nor does the directory's own entry, which they touch. */
gboolean drv_snapshot_dir_expect_unchanged(const DrvSnapshotDir *self, const char *name, DrvReport *report,
                                           GError **error);

/* Takes a snapshot, in place of any of that name. */
gboolean drv_snapshot_dir_take(const DrvSnapshotDir *self, const char *name, GError **error);

/* How many snapshots have names that start with `prefix`, and do not sort after `last`. None if that is NULL. */
gboolean drv_snapshot_dir_count(const DrvSnapshotDir *self, const char *prefix, const char *last, guint64 *count,
                                GError **error);

/* Deletes the snapshots whose names start with `prefix`, but for `current` and the latest others: `keep` in all. */
gboolean drv_snapshot_dir_prune(const DrvSnapshotDir *self, const char *prefix, const char *current, guint64 keep,
                                GError **error);
