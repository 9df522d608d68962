#include "hbase/backup/prune.h"

#include "hbase/backup/calendar.h"
#include "hbase/backup/catalog.h"

static gboolean refuse_doubt(GError **error)
{
    if (drv_is_damage(*error))
        drv_error_set_hint(error, "nothing of this table was removed; see drover hbase verify, and remove the damaged "
                                  "backups' directories yourself");
    return FALSE;
}

/* From the newest down, so that a kept backup has marked its parent before that is judged. */
static gboolean choose(const DrvPruneSpec *spec, DrvShelf *shelf, GPtrArray *doomed, GError **error)
{
    g_autoptr(GHashTable) needed = g_hash_table_new(g_str_hash, g_str_equal);
    gint64 now = drv_now_ms();

    for (guint age = 0; age < shelf->ids->len; age++) {
        const char *id = shelf->ids->pdata[shelf->ids->len - 1 - age];
        const DrvBackupManifest *manifest = drv_shelf_load(shelf, id, error);
        if (!manifest)
            return drv_prefix(error, "the manifest of backup %s: ", id);
        gboolean is_recent = spec->keep_within > 0 && now - manifest->finished <= spec->keep_within;
        if (!g_hash_table_remove(needed, id) && age >= MAX(spec->keep_last, 1) && !is_recent)
            g_ptr_array_add(doomed, (gpointer)manifest);
        else if (!drv_backup_manifest_expect_files(manifest, error))
            return FALSE;
        else if (manifest->parent)
            g_hash_table_add(needed, manifest->parent);
    }
    return g_hash_table_size(needed) == 0 ||
           drv_fail(error, DRV_ERROR_NOT_FOUND, "a backup that would be kept builds on one that is missing");
}

/* The newest goes first, so that a run that is killed leaves no backup without its parent. */
static gboolean prune_shelf(DrvHbaseJob *job, DrvShelf *shelf, gconstpointer spec, GError **error)
{
    g_autoptr(GPtrArray) doomed = g_ptr_array_new();

    if (!choose(spec, shelf, doomed, error))
        return refuse_doubt(error);
    for (guint i = 0; i < doomed->len; i++) {
        const DrvBackupManifest *manifest = doomed->pdata[i];
        if (!job->dry_run && !drv_shelf_remove(shelf, manifest->id, error))
            return FALSE;
        job->backups++;
        job->bytes += drv_backup_manifest_size(manifest);
        drv_catalog_print(job->report, "pruned", manifest);
    }
    return TRUE;
}

gboolean drv_hbase_prune(DrvHbaseJob *job, const DrvPruneSpec *spec, GError **error)
{
    return drv_catalog_walk(
        job, &(DrvCatalogWalk){spec->url, spec->selector, "prune", !job->dry_run, prune_shelf, spec}, error);
}
