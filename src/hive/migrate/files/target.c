/* Finding a table on the target, or the place for a new one. */
#include "hive/migrate/files/private.h"

#include "base/path.h"
#include "hive/model/filesystem.h"

#define MAX_PLACES 100

static gboolean find_target(DrvFilesRun *run, GError **error)
{
    const DrvHiveSide *side = &run->job->target;
    g_autoptr(DrvThrift) visible = NULL, hidden = NULL;

    if (!drv_metastore_find_table(side->metastore, side->database, run->names->former ?: run->names->target, &visible,
                                  error) ||
        !drv_metastore_find_table(side->metastore, side->database, run->hidden_name, &hidden, error))
        return FALSE;
    if (visible && hidden)
        return drv_hive_refuse(error, "drop one of the two", "the target has both %s and an unfinished %s",
                               run->names->target, run->hidden_name);
    drv_thrift_free(run->target);
    run->is_hidden = hidden != NULL;
    run->target = hidden ? g_steal_pointer(&hidden) : g_steal_pointer(&visible);
    return !run->target || drv_table_kind(run->target) == run->kind ||
           drv_hive_refuse(error, DRV_START_AFRESH, "it is a %s on the source, but a %s on the target",
                           drv_kind_name(run->kind), drv_kind_name(drv_table_kind(run->target)));
}

static gboolean lay_out(DrvFilesRun *run, const DrvPlaces *places, GError **error)
{
    const DrvLayout *layout = &run->layout;

    if (!drv_layout_open(&run->layout, run->job, run->shared_dirs, run->names, run->source, run->target, places, error))
        return FALSE;
    if (layout->root)
        return TRUE;
    g_autofree char *present = drv_url_normalize(drv_table_location(run->target)),
                    *wanted = drv_url_normalize(layout->location);
    if (!run->target || drv_table_parameter(run->target, DRV_TARGET_DIR_PARAMETER) || g_str_equal(present, wanted))
        return TRUE;
    const DrvUncopiedDir *uncopied = layout->uncopied->pdata[0];
    if (uncopied->owner)
        return drv_hive_refuse(error, DRV_START_AFRESH,
                               "it shares its directory with %s, but has one of its own on the target",
                               uncopied->owner);
    return drv_hive_refuse(
        error, "give --source-fs to go on copying it; or " DRV_START_AFRESH,
        "its data is not on the source's file system, but it has a directory of its own on the target");
}

static gboolean read_limit(DrvFilesRun *run, GError **error)
{
    const char *url = drv_kind_is_transactional(run->kind) ? drv_table_location(run->source) : run->layout.root;
    g_autoptr(DrvEntry) entry = NULL;

    if (!url && !drv_kind_is_transactional(run->kind))
        return TRUE;
    if (!drv_hive_find_directory(&run->job->source, url, &entry, error))
        return FALSE;

    return entry ? drv_limit_read_through(entry, &run->limit, error) : drv_fail_missing_directory(url, error);
}

static gboolean peek_at_marker(const DrvFilesRun *run, const char *location, DrvMigrationMarker *marker, GError **error)
{
    g_autofree char *path = NULL;
    DrvStorage *storage = drv_hive_side_locate(&run->job->target, location, &path, error);
    g_autoptr(DrvStateFolder) folder = storage ? drv_target_state_folder(storage, path) : NULL;

    return folder && drv_migration_load(marker, folder, error);
}

/* A table that the source has renamed keeps its directory, which a new table of its old name would get too. That one
 * may hold the lock now. */
static gboolean find_other_user(const DrvFilesRun *run, const char *location, gboolean *is_taken, GError **error)
{
    const DrvHiveSide *side = &run->job->target;
    g_autofree char *own = g_strconcat(side->database, ".", run->names->target, NULL);
    DrvMigrationMarker marker = {0};

    *is_taken = FALSE;
    if (!run->target && !peek_at_marker(run, location, &marker, error))
        return FALSE;
    g_autofree char *id = drv_hive_hex(marker.id);
    g_auto(GStrv) parts = g_strsplit(marker.table, ".", 2);
    if (g_strv_length(parts) != 2 || g_str_equal(marker.table, own))
        return TRUE;
    for (int is_hidden = FALSE; is_hidden <= TRUE && !*is_taken; is_hidden++) {
        g_autofree char *name = g_strconcat(parts[1], is_hidden ? DRV_HIDDEN_SUFFIX : "", NULL);
        g_autoptr(DrvThrift) other = NULL;
        if (!drv_metastore_find_table(side->metastore, parts[0], name, &other, error))
            return FALSE;
        *is_taken = g_strcmp0(drv_table_parameter(other, DRV_MIGRATION_PARAMETER), id) == 0;
    }
    return TRUE;
}

static char *find_directory(DrvFilesRun *run, const DrvPlaces *places, GError **error)
{
    if (run->kind != DRV_TABLE_PLAIN)
        return run->target ? drv_table_target_dir(run->target) : g_strdup(places->chosen);
    if (!lay_out(run, places, error))
        return NULL;
    return g_strdup(run->layout.root ? run->layout.location : run->layout.target_dir);
}

static char *find_free_directory(DrvFilesRun *run, const char *chosen, const char *fallback, GError **error)
{
    for (guint turn = 1; turn <= MAX_PLACES; turn++) {
        g_autofree char *suffix = turn > 1 ? g_strdup_printf("_%u", turn) : g_strdup("");
        g_autofree char *first = g_strconcat(chosen, suffix, NULL), *second = g_strconcat(fallback, suffix, NULL);
        g_autofree char *location = find_directory(run, &(DrvPlaces){first, second}, error);
        gboolean is_taken = FALSE;
        if (!location || !find_other_user(run, location, &is_taken, error))
            return NULL;
        if (!is_taken)
            return g_steal_pointer(&location);
    }
    return drv_fail_null(error, DRV_ERROR_FAILED, "%s and the places beside it are all taken", chosen);
}

static gboolean lock_directory(DrvFilesRun *run, const char *location, GError **error)
{
    g_autofree char *before = run->target ? drv_table_target_dir(run->target) : NULL;

    if (!drv_target_dir_open(&run->dir, run->job, location, run->target != NULL, error) || !find_target(run, error))
        return FALSE;
    g_autofree char *locked = run->target ? drv_table_target_dir(run->target) : NULL;
    if (g_strcmp0(before, locked) != 0)
        return drv_hive_fail(error, "run the command again", "the table has just changed on the target");
    return drv_migration_load(&run->marker, run->dir.folder, error);
}

/* Another name is a sign of a rename, after which the two differ for good. */
static void warn_if_elsewhere(const DrvFilesRun *run)
{
    g_autofree char *mapped = drv_mapped_url(run->job, drv_table_location(run->source));
    g_autofree char *present = drv_url_normalize(run->dir.location);

    if (!run->target || !mapped || drv_table_parameter(run->target, DRV_TARGET_DIR_PARAMETER))
        return;
    if (!g_str_equal(mapped, present) && g_str_equal(drv_path_name(mapped), drv_path_name(present)))
        drv_warn("%s.%s stays at %s, though --map names %s; to move it, drop it on the target",
                 run->job->target.database, run->names->target, present, mapped);
}

gboolean drv_files_open_target(DrvFilesRun *run, const DrvWarehouse *warehouse, GError **error)
{
    const DrvLayout *layout = &run->layout;

    if (!drv_warehouse_expect_allowed(warehouse, run->source, error) || !find_target(run, error))
        return FALSE;
    g_autofree char *fallback = drv_warehouse_locate(warehouse, run->source, run->names->target);
    g_autofree char *chosen = run->target && fallback
                                  ? g_strdup(fallback)
                                  : drv_warehouse_choose(warehouse, run->job, run->source, run->names->target, error);
    g_autofree char *location = chosen ? find_free_directory(run, chosen, fallback, error) : NULL;
    if (!location)
        return FALSE;
    if (!run->target && layout->root &&
        !drv_shared_dirs_expect_allowed(run->shared_dirs, run->job, run->names, layout->root, layout->target_dir,
                                        error))
        return FALSE;
    if (!read_limit(run, error) || !lock_directory(run, location, error))
        return FALSE;
    warn_if_elsewhere(run);
    run->is_first = run->marker.id == 0;
    run->stage = drv_target_dir_own_path(&run->dir, "stage/files");
    return TRUE;
}

DrvTxns *drv_files_open_txns(const DrvFilesRun *run, const DrvHiveSide *side, GError **error)
{
    g_autofree char *tag = g_strconcat(side == &run->job->source ? "source-" : "target-", run->dir.tag, NULL);
    g_autoptr(DrvTxns) txns = drv_txns_new(side->metastore, tag, error);

    return txns && (run->job->dry_run || drv_txns_recover(txns, error)) ? g_steal_pointer(&txns) : NULL;
}
