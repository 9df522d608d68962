#include "backup/files/source.h"

#include "base/context.h"
#include "base/failpoint.h"
#include "base/units.h"
#include "storage/location/overlap.h"
#include "storage/location/plaintext.h"

gboolean drv_backup_source_check(DrvLocation source, DrvLocation backups, gboolean may_write, GError **error)
{
    g_autoptr(DrvEntry) root = drv_storage_stat(source.storage, source.path, error);
    g_auto(DrvOverlap) overlap = {0};

    if (root && root->type != DRV_ENTRY_DIRECTORY)
        drv_error_set(error, DRV_ERROR_FAILED, "it is not a directory");
    if (*error || !drv_plaintext_check_at(root, backups, error))
        return drv_prefix(error, "cannot back up %s%s: ", source.storage->url, source.path);
    if (!drv_overlap_find(&overlap, source, backups, may_write, error))
        return FALSE;
    return !(overlap.destination_in_source || overlap.source_in_destination) ||
           drv_fail(error, DRV_ERROR_USAGE, "the source and its backups must not lie in one another");
}

/* A cluster's name may change, as with a fail-over, but then it still has the point's snapshot. */
gboolean drv_backup_source_is_of(DrvLocation source, const DrvFilePoint *point)
{
    g_autofree char *url = drv_storage_url(source.storage, source.path);
    g_auto(GStrv) names = drv_storage_identify(source.storage, source.path);
    g_auto(DrvSnapshotDir) snapshots = {0};
    g_autoptr(GError) ignored = NULL;
    gint64 stamp = 0;

    if (g_str_equal(url, point->source) || g_strv_contains((const char *const *)names, point->identity))
        return TRUE;
    if (!point->snapshot || !g_str_has_suffix(point->source, source.path))
        return FALSE;
    if (!drv_snapshot_dir_find(&snapshots, source, &ignored) || !snapshots.root)
        return FALSE;
    return drv_snapshot_dir_stamp(&snapshots, point->snapshot, &stamp, &ignored) && stamp == point->snapshot_stamp;
}

static gboolean take_snapshot(DrvBackupSource *self, DrvFilePoint *point, GError **error)
{
    point->snapshot = g_strconcat(self->prefix, point->id, NULL);
    if (!drv_snapshot_dir_start(&self->snapshots, self->live, error))
        return FALSE;
    if (!drv_snapshot_dir_take(&self->snapshots, point->snapshot, error) || !drv_failpoint("snapshotted", error))
        return FALSE;
    self->tree = drv_snapshot_dir_path(&self->snapshots, point->snapshot);
    return drv_snapshot_dir_stamp(&self->snapshots, point->snapshot, &point->snapshot_stamp, error);
}

gboolean drv_backup_source_open(DrvBackupSource *self, DrvLocation source, const char *tag, gboolean takes_snapshot,
                                DrvFilePoint *point, GError **error)
{
    g_auto(GStrv) names = drv_storage_identify(source.storage, source.path);

    *self = (DrvBackupSource){.live = source, .prefix = g_strdup_printf("drover-backup-%s-", tag)};
    point->source = drv_storage_url(source.storage, source.path);
    point->identity = g_strdup(names[0]);
    if (!takes_snapshot || !drv_storage_can(source.storage, source.path, DRV_CAP_SNAPSHOTS) ||
        drv_storage_is_in_snapshot(source.storage, source.path)) {
        self->tree = g_strdup(source.path);
        return TRUE;
    }
    if (take_snapshot(self, point, error))
        return TRUE;
    g_autofree char *hint = g_strdup(drv_error_hint(*error) ?: "run as the owner of the snapshottable directory");
    if (drv_error_is(*error, DRV_ERROR_DENIED) || drv_error_is(*error, DRV_ERROR_UNSUPPORTED))
        drv_error_set_hint(error, "%s; or back up the live files with --no-snapshot", hint);
    return FALSE;
}

void drv_backup_source_clear(DrvBackupSource *self)
{
    drv_snapshot_dir_clear(&self->snapshots);
    g_clear_pointer(&self->prefix, g_free);
    g_clear_pointer(&self->tree, g_free);
}

typedef struct {
    DrvFileIndex *index;
    DrvManifestWriter *manifest;
    DrvSpool *touched;
} Diff;

static gboolean touch(const char *path, G_GNUC_UNUSED const char *members, gpointer touched, GError **error)
{
    return drv_spool_put_text(touched, path, "", error);
}

/* What is gone shows in the listing. A tree that counts as created may be one that had left and has come back. */
static gboolean follow_step(const DrvStep *step, gpointer data, GError **error)
{
    const Diff *self = data;

    switch (step->kind) {
    case DRV_STEP_PARK:
        drv_manifest_writer_move(self->manifest, step->before, step->after);
        return drv_file_index_move(self->index, step->before, step->after, error);
    case DRV_STEP_REMOVE:
        return TRUE;
    case DRV_STEP_CREATE:
        return drv_file_index_end_moves(self->index, error) &&
               drv_file_index_each(self->index, step->after, touch, self->touched, error);
    default:
        return touch(step->after, NULL, self->touched, error);
    }
}

/* The diff only saves work, so a backup goes on without one. */
static DrvDiffPlan *find_plan(const DrvBackupSource *self, const DrvFilePoint *earlier, const DrvFilePoint *later)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvDiffPlan) plan = NULL;
    gint64 stamp = 0;

    if (!earlier->snapshot || !later->snapshot)
        return NULL;
    if (drv_snapshot_dir_stamp(&self->snapshots, earlier->snapshot, &stamp, &error) && stamp == earlier->snapshot_stamp)
        plan = drv_snapshot_dir_plan(&self->snapshots, earlier->snapshot, later->snapshot, FALSE, &error);
    if (error)
        drv_debug("reading the attributes of all files: %s", error->message);
    return plan && !drv_diff_plan_is_void(plan) ? g_steal_pointer(&plan) : NULL;
}

DrvSpool *drv_backup_source_diff(const DrvBackupSource *self, const DrvFilePoint *earlier, const DrvFilePoint *later,
                                 DrvFileIndex *index, DrvManifestWriter *manifest, GError **error)
{
    g_autoptr(DrvDiffPlan) plan = find_plan(self, earlier, later);
    g_autoptr(DrvSpool) touched = drv_spool_new(DRV_MIB);

    if (!plan || !drv_diff_plan_each(plan, follow_step, &(Diff){index, manifest, touched}, error))
        return NULL;
    return drv_file_index_end_moves(index, error) ? g_steal_pointer(&touched) : NULL;
}

gboolean drv_backup_source_prune(const DrvBackupSource *self, const DrvFilePoint *point, GError **error)
{
    return !self->snapshots.root ||
           drv_snapshot_dir_prune(&self->snapshots, self->prefix, point ? point->snapshot : NULL, 0, error);
}
