#include "hbase/backup/prune.h"

#include "backup/calendar.h"
#include "hbase/backup/catalog.h"
#include "hbase/repository/hfiles.h"

static gboolean hint_at_damage(GError **error)
{
    if (drv_is_damage(*error))
        drv_error_set_hint(error, "nothing of this table was removed; see drover hbase verify, and remove the damaged "
                                  "backups' directories yourself");
    return FALSE;
}

/* A table's backups, oldest first. */
typedef struct {
    DrvHbaseJob *job;
    DrvRepository *repo;
    GPtrArray *manifests;
    DrvRestorePoint *points;
} Pruning;

static gboolean load_points(Pruning *self, GError **error)
{
    const GPtrArray *ids = self->repo->ids;

    drv_repository_preload(self->repo, 0, ids->len);
    for (guint i = 0; i < ids->len; i++) {
        const DrvBackupManifest *manifest = drv_repository_load(self->repo, ids->pdata[i], error);
        guint parent = 0;
        if (!manifest)
            return drv_prefix(error, "the manifest of backup %s: ", (const char *)ids->pdata[i]);
        g_ptr_array_add(self->manifests, (gpointer)manifest);
        self->points[i].finished = manifest->finished;
        self->points[i].is_held = drv_repository_has_marker(self->repo, manifest->id, DRV_BACKUP_HELD);
        if (manifest->parent && drv_repository_find(self->repo, manifest->parent, &parent))
            self->points[i].parent = &self->points[parent];
    }
    return TRUE;
}

/* A backup of version 1 left no marker of a shrink. One is made now, while the backup that shows it is still there. */
static gboolean hold_before_old_shrinks(Pruning *self, GError **error)
{
    for (guint i = 1; i < self->manifests->len; i++) {
        const DrvBackupManifest *before = self->manifests->pdata[i - 1], *after = self->manifests->pdata[i];
        if (after->version > 1 || self->points[i - 1].is_held || !drv_is_shrink(before->rows, after->rows))
            continue;
        self->points[i - 1].is_held = TRUE;
        if (!self->job->dry_run && (!drv_repository_add_marker(self->repo, before->id, DRV_BACKUP_ACCEPTED, error) ||
                                    !drv_repository_add_marker(self->repo, before->id, DRV_BACKUP_HELD, error)))
            return FALSE;
    }
    return TRUE;
}

/* The summary counts what is removed, not what is read. */
static gboolean read_files(DrvHbaseJob *job, const GPtrArray *manifests, GError **error)
{
    guint64 files = job->files, bytes = job->bytes;
    gboolean ok = drv_catalog_check_files(job, manifests, FALSE, error);

    job->files = files;
    job->bytes = bytes;
    return ok;
}

/* An old backup may be the last sound one, so those that take its place are read before it goes. */
static gboolean check_kept(const Pruning *self, GError **error)
{
    g_autoptr(GPtrArray) essential = g_ptr_array_new();
    gboolean removes_any = FALSE;

    for (guint i = 0; i < self->manifests->len; i++) {
        const DrvBackupManifest *manifest = self->manifests->pdata[i];
        const DrvRestorePoint *point = &self->points[i];
        removes_any |= !point->is_kept;
        if (!point->is_kept)
            continue;
        if (manifest->parent && !point->parent)
            return drv_fail(error, DRV_ERROR_NOT_FOUND, "a backup that would be kept builds on one that is missing");
        if (!drv_backup_manifest_expect_files(manifest, error))
            return FALSE;
        if (point->is_essential)
            g_ptr_array_add(essential, (gpointer)manifest);
    }
    return !removes_any || read_files(self->job, essential, error);
}

/* The newest goes first, so that a run that is killed leaves no backup without its parent. */
static gboolean remove_others(const Pruning *self, GError **error)
{
    DrvHbaseJob *job = self->job;

    for (guint i = self->manifests->len; i-- > 0;) {
        const DrvBackupManifest *manifest = self->manifests->pdata[i];
        if (self->points[i].is_kept_as_held)
            drv_warn("backup %s of %s is kept as the last before a shrink, with %" G_GUINT64_FORMAT
                     " %s; prune --accept-shrink removes it",
                     manifest->id, self->repo->table, manifest->hfiles ? manifest->hfiles->len : manifest->rows,
                     manifest->hfiles ? "files" : "rows");
        if (self->points[i].is_kept)
            continue;
        if (!job->dry_run && !drv_repository_remove(self->repo, manifest->id, error))
            return FALSE;
        job->backups++;
        job->bytes += drv_backup_manifest_size(manifest) - manifest->bytes_stored; /* store files count as they go */
        drv_catalog_print(job->report, "pruned", manifest);
    }
    return TRUE;
}

/* Last, so that a run that is killed leaves no backup without its files. */
static gboolean sweep_store_files(const Pruning *self, GError **error)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    guint64 bytes = 0;

    for (guint i = 0; i < self->manifests->len; i++) {
        if (self->points[i].is_kept)
            g_ptr_array_add(kept, self->manifests->pdata[i]);
    }
    if (!drv_hfiles_sweep(&self->repo->folder, kept, self->job->dry_run, &bytes, error))
        return FALSE;
    self->job->bytes += bytes;
    return TRUE;
}

static gboolean is_long_dropped(const DrvPruneSpec *spec, const DrvRepository *repo)
{
    const char *newest = repo->ids->len > 0 ? repo->ids->pdata[repo->ids->len - 1] : NULL;

    if (spec->keep_dropped == 0 || !newest || !drv_repository_has_marker(repo, newest, DRV_BACKUP_DROPPED))
        return FALSE;
    gint64 gone = drv_repository_gone_since(repo, newest);
    return gone >= 0 && drv_now_ms() - gone > spec->keep_dropped;
}

/* All are marked before the newest goes, so that a killed run leaves the table known as dropped. */
static gboolean remove_table(const Pruning *self, GError **error)
{
    DrvRepository *repo = self->repo;

    for (guint i = 0; !self->job->dry_run && i < repo->ids->len; i++) {
        if (!drv_repository_add_marker(repo, repo->ids->pdata[i], DRV_BACKUP_DROPPED, error) ||
            !drv_repository_mark_gone(repo, repo->ids->pdata[i], error))
            return FALSE;
    }
    if (!remove_others(self, error) || !sweep_store_files(self, error))
        return FALSE;
    if (self->job->dry_run)
        return TRUE;
    if (!drv_repository_discard_unfinished(repo, error))
        return FALSE;
    drv_repository_remove_if_empty(repo);
    return TRUE;
}

static gboolean prune_table(DrvHbaseJob *job, DrvRepository *repo, gconstpointer data, GError **error)
{
    const DrvPruneSpec *spec = data;
    g_autoptr(GPtrArray) manifests = g_ptr_array_new();
    g_autofree DrvRestorePoint *points = g_new0(DrvRestorePoint, repo->ids->len);
    Pruning self = {job, repo, manifests, points};

    if (!load_points(&self, error) || !hold_before_old_shrinks(&self, error))
        return hint_at_damage(error);
    if (is_long_dropped(spec, repo))
        return remove_table(&self, error);
    drv_retention_apply(&spec->retention, points, manifests->len, drv_now_ms());
    if (!check_kept(&self, error))
        return hint_at_damage(error);
    return remove_others(&self, error) && sweep_store_files(&self, error);
}

gboolean drv_hbase_prune(DrvHbaseJob *job, const DrvPruneSpec *spec, GError **error)
{
    return drv_catalog_walk(
        job, &(DrvCatalogWalk){spec->url, spec->selector, "prune", !job->dry_run, prune_table, spec}, error);
}
