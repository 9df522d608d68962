/* What is done to a copy without its source: dropping it, and removing the files that it has left behind. */
#include "hive/migrate/files/private.h"

#include "base/failpoint.h"
#include "hive/migrate/tree.h"
#include "hive/model/filesystem.h"

static gboolean open_copy(DrvFilesRun *run, const DrvThrift *table, GError **error)
{
    g_autofree char *location = drv_table_target_dir(table);

    run->kind = drv_table_kind(table);
    if (!drv_target_dir_open(&run->dir, run->job, location, TRUE, error) ||
        !drv_migration_load(&run->marker, run->dir.folder, error))
        return FALSE;
    run->target =
        drv_metastore_table(run->job->target.metastore, drv_table_database(table), drv_table_name(table), error);
    if (!run->target)
        return FALSE;
    run->is_hidden = g_str_has_suffix(drv_table_name(table), DRV_HIDDEN_SUFFIX);
    if (run->kind == DRV_TABLE_PLAIN) {
        drv_layout_open_copy(&run->layout, run->job, run->target);
        run->slots = run->layout.is_switched ? drv_slots_load(&run->dir, error) : NULL;
        if (run->layout.is_switched && !run->slots)
            return FALSE;
    }
    run->plan.found_partitions = DRV_NO_PARTITIONS;
    return drv_partitions_load(&run->partitions[DRV_TARGET], run->job->target.metastore, run->target, error);
}

static gboolean retire_unit(gpointer pair, gpointer run, GError **error)
{
    return drv_files_retire_unit(run, pair, error);
}

static gboolean look_at_partitions(const GPtrArray *pairs, gpointer data, GError **error)
{
    DrvFilesRun *run = data;

    for (guint i = 0; i < pairs->len; i++) {
        g_autofree char *none = NULL;
        run->plan.found_partitions += drv_files_partition_fingerprint(pairs->pdata[i]);
        if (run->kind == DRV_TABLE_PLAIN && !drv_layout_add(&run->layout, pairs->pdata[i], &none, error))
            return FALSE;
    }
    return !run->slots || drv_hive_in_parallel(run->job, pairs, retire_unit, run, error);
}

static gboolean add_files(const DrvDirectoryPair *directory, gpointer sum, G_GNUC_UNUSED GError **error)
{
    for (guint i = 0; i < directory->files->len; i++) {
        const DrvEntry *file = g_array_index(directory->files, DrvFilePair, i).target;
        *(_Atomic guint64 *)sum += drv_file_fingerprint(directory->path, file->name, file);
    }
    return TRUE;
}

static gboolean lock_and_expect_no_writes(DrvFilesRun *run, GError **error)
{
    DrvHiveJob *job = run->job;
    const char *name = drv_table_name(run->target);

    run->target_txns = drv_files_open_txns(run, &job->target, error);
    if (!run->target_txns)
        return FALSE;
    if (!job->dry_run && !drv_txns_lock(run->target_txns, DRV_HIVE_LOCK_EXCLUSIVE, job->target.database, name, NULL,
                                        job->lock_wait, error))
        return FALSE;
    return drv_hive_snapshot_take(&run->target_ids, job->target.metastore, job->target.database, name, error) &&
           (run->is_hidden || drv_files_expect_no_own_ids(run, error));
}

/* A drop would undo what was written or altered on the target. */
static gboolean guard(DrvFilesRun *run, GError **error)
{
    const DrvMigrationMarker *marker = &run->marker;
    _Atomic guint64 files = 0;

    if (!drv_files_is_ours(run))
        return drv_hive_refuse(error, "drop it on the target", "drover's state for it is gone, so it is left as it is");
    if (drv_kind_is_transactional(run->kind) && !lock_and_expect_no_writes(run, error))
        return FALSE;
    if (!drv_unit_pairs_each(run->partitions, look_at_partitions, run, error))
        return FALSE;
    if (run->is_hidden)
        return TRUE;
    if (!drv_files_is_as_left(run) || (marker->partitions && marker->partitions != run->plan.found_partitions))
        return drv_hive_refuse(error, "drop it on the target", "the target was altered, and is left as it is");
    if (run->kind != DRV_TABLE_PLAIN || run->slots || run->job->is_metadata_only)
        return TRUE;
    if (!drv_tree_walk(&run->layout, TRUE, add_files, (gpointer)&files, error))
        return FALSE;
    return files == marker->files || (!marker->is_settled && files == marker->next_files) ||
           drv_files_refuse_own_writes(error);
}

/* As Hive would, even where this metastore or Glue would not. */
static gboolean takes_files_along(const DrvThrift *table)
{
    const char *purge = drv_table_parameter(table, "external.table.purge") ?: "";

    return !drv_table_parameter(table, DRV_TARGET_DIR_PARAMETER) &&
           (!drv_table_is_external(table) || g_ascii_strcasecmp(purge, "true") == 0);
}

/* The marker is saved first, so that a later run knows for drover's whatever a kill has left. */
static gboolean drop(DrvFilesRun *run, gboolean keeps_files, GError **error)
{
    const DrvHiveSide *side = &run->job->target;
    const char *name = drv_table_name(run->target);
    gboolean is_metastores = !keeps_files && !run->slots; /* which has a trash */

    run->marker.is_settled &= keeps_files;
    if (!drv_migration_save(&run->marker, run->dir.lock, error) || (run->slots && !drv_slots_save(run->slots, error)))
        return FALSE;
    if (!drv_failpoint("hive-dropping", error) ||
        !(is_metastores ? drv_metastore_drop_table : drv_metastore_unregister_table)(side->metastore, side->database,
                                                                                     name, error))
        return FALSE;
    if ((run->target_txns && !drv_txns_commit(run->target_txns, error)) || !drv_failpoint("hive-dropped", error))
        return FALSE;
    return keeps_files ||
           (drv_target_dir_remove(&run->dir, run->dir.path, error) && drv_migration_remove(run->dir.lock, error));
}

gboolean drv_files_drop(DrvHiveJob *job, const DrvThrift *table, gboolean *keeps_files, GError **error)
{
    DrvHiveJob whole = *job;
    const DrvHiveNames names = {NULL, drv_table_name(table), NULL};
    g_auto(DrvFilesRun) run = {.job = &whole, .names = &names};

    whole.selections = NULL;
    if (job->selections)
        return drv_hive_refuse(error, "run the command without --partition", "all of its copy would have to go");
    if (!open_copy(&run, table, error) || !guard(&run, error))
        return FALSE;
    *keeps_files = !takes_files_along(run.target);
    return !drv_hive_step(job, "call", "drop_table %s.%s", job->target.database, drv_table_name(table)) ||
           drop(&run, *keeps_files, error);
}

static gboolean note_used(const GPtrArray *pairs, gpointer slots, G_GNUC_UNUSED GError **error)
{
    for (guint i = 0; i < pairs->len; i++)
        drv_slots_note_used(slots, ((const DrvPartitionPair *)pairs->pdata[i])->locations[DRV_TARGET] ?: "");
    return TRUE;
}

gboolean drv_files_remove_retired(DrvHiveJob *job, const DrvThrift *table, GError **error)
{
    g_auto(DrvFilesRun) run = {.job = job};

    if (!drv_table_parameter(table, DRV_MIGRATION_PARAMETER) || !drv_copy_is_switched(table) || job->is_metadata_only)
        return TRUE;
    return open_copy(&run, table, error) && drv_unit_pairs_each(run.partitions, note_used, run.slots, error) &&
           drv_slots_remove_unused(run.slots, job, error);
}

gboolean drv_files_source_directory(DrvHiveJob *job, const DrvThrift *table, guint64 *directory, GError **error)
{
    const char *location = drv_table_location(table) ?: "";
    g_autoptr(DrvEntry) entry = NULL;

    *directory = 0;
    if (drv_table_id(table) > 0)
        return TRUE;
    if (drv_is_on_source(job, location) && !drv_hive_find_directory(&job->source, location, &entry, error))
        return FALSE;
    *directory = drv_hive_hash("%s", entry && *entry->version ? entry->version : location);
    return TRUE;
}

gboolean drv_files_copied_directory(DrvHiveJob *job, const DrvThrift *copy, guint64 *directory, GError **error)
{
    g_autofree char *location = drv_table_target_dir(copy);
    g_auto(DrvTargetDir) dir = {0};
    DrvMigrationMarker marker = {0};

    if (!drv_target_dir_open_read_only(&dir, job, location, TRUE, error) ||
        !drv_migration_load(&marker, dir.folder, error))
        return FALSE;
    *directory = marker.directory;
    return TRUE;
}
