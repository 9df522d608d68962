/* A kill at any step leaves the target's readers a state that the source has had, or no table. New deltas and bases
 * have write ids that are still open, and so count only once those are committed. Where that is not enough, the table
 * is hidden first. */
#include "hive/migrate/files/private.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hive/migrate/metadata/constraint.h"
#include "hive/model/filesystem.h"

#include <inttypes.h>

static const char *database_of(const DrvFilesRun *run)
{
    return run->job->target.database;
}

static gboolean save_marker(DrvFilesRun *run, GError **error)
{
    return run->job->dry_run || drv_migration_save(&run->marker, run->site.lock, error);
}

/* Before each call that changes the table. */
static gboolean check_locks(DrvFilesRun *run, GError **error)
{
    return drv_writer_lock_check(run->site.lock, error) &&
           (!run->target_hold || drv_txns_check(run->target_hold, error));
}

static gboolean must_hide(const DrvFilesRun *run)
{
    gint64 commits = run->snapshot.writes.high - drv_files_visible_id(run);
    guint64 steps = run->plan.sums.visible_steps + (commits > 0);

    if (run->plan.sums.adds_visibly)
        steps += drv_files_has_one_partition_batch(run) ? 1 : 2;
    steps += drv_definition_hash(drv_table_shape(run->source)) != drv_definition_hash(drv_table_shape(run->target));
    return steps > 1 || commits > DRV_WRITE_ID_BATCH || (commits > 1 && run->plan.sums.skips_history);
}

/* Creates or alters the table, under either name. */
static gboolean define(DrvFilesRun *run, gboolean hides, GError **error)
{
    const char *old_name = drv_files_current_name(run), *name = hides ? run->hidden_name : run->names->target;
    g_autoptr(DrvThrift) table = drv_thrift_copy(run->wanted);
    g_autofree char *hidden = g_strconcat(run->site.location, DRV_HIDDEN_LOCATION, NULL);
    gboolean has_own_location = !drv_table_parameter(table, DRV_TARGET_DIR_PARAMETER);
    DrvMetastore *metastore = run->job->target.metastore;

    drv_thrift_set_text(table, DRV_TABLE_NAME, name);
    if (hides && run->target && has_own_location)
        drv_thrift_set_text(drv_thrift_get(table, DRV_TABLE_STORAGE), DRV_SD_LOCATION, hidden);
    if (!run->target) {
        g_autofree char *location = drv_url_without_secret(drv_table_location(table));
        if (drv_hive_step(run->job, "call", "create_table %s.%s at %s", database_of(run), name, location) &&
            !((!has_own_location || drv_ownership_make(run->site.owner, run->site.path, run->limit, error)) &&
              drv_metastore_create_table(metastore, table, error)))
            return FALSE;
    } else {
        drv_thrift_set_text(table, DRV_TABLE_CATALOG, drv_thrift_get_text(run->target, DRV_TABLE_CATALOG));
        drv_thrift_set(table, DRV_TABLE_CREATED, drv_thrift_copy(drv_thrift_get(run->target, DRV_TABLE_CREATED)));
        if (drv_hive_step(run->job, "call", "alter_table %s.%s, as %s", database_of(run), old_name, name) &&
            !(check_locks(run, error) && drv_metastore_alter_table(metastore, old_name, table, error)))
            return FALSE;
    }
    run->is_hidden = hides;
    drv_partitions_clear(&run->partitions[DRV_TARGET]);
    drv_thrift_free(run->target);
    run->target =
        run->job->dry_run ? g_steal_pointer(&table) : drv_metastore_table(metastore, database_of(run), name, error);
    if (run->target && (drv_table_kind(run->target) != run->kind ||
                        drv_table_is_external(run->target) != drv_table_is_external(run->wanted)))
        return drv_fail(error, DRV_ERROR_FAILED, "the target's metastore has made another kind of table of it");
    return run->target && drv_failpoint("hive-defined", error);
}

/* Waits for the target's readers and writers, and makes sure that none has written since the plan. */
static gboolean lock_target(DrvFilesRun *run, GError **error)
{
    g_auto(DrvHiveSnapshot) now = {0};
    const DrvValidIds *before = &run->target_ids.writes;

    if (!drv_kind_is_transactional(run->kind) || !run->target || run->is_hidden ||
        !drv_hive_step(run->job, "call", "lock %s.%s exclusively", database_of(run), run->names->target))
        return TRUE;
    if (!drv_txns_lock(run->target_hold, DRV_HIVE_LOCK_EXCLUSIVE, database_of(run), run->names->target, NULL,
                       run->job->lock_wait, error) ||
        !drv_hive_snapshot_take(&now, run->job->target.metastore, database_of(run), run->names->target, error))
        return FALSE;
    if (now.writes.high != before->high)
        return drv_files_refuse_own_writes(error);
    return !now.writes.aborted ||
           drv_hive_fail(error, "run the command again", "an earlier run's transactions have just timed out");
}

/* Nor may anyone have altered it while the files were copied. */
static gboolean expect_unaltered(const DrvFilesRun *run, GError **error)
{
    if (!run->target || run->is_hidden)
        return TRUE;
    g_autoptr(DrvThrift) table =
        drv_metastore_table(run->job->target.metastore, database_of(run), run->names->target, error);
    if (!table)
        return FALSE;
    if (drv_thrift_get_number(table, DRV_TABLE_CREATED) != drv_thrift_get_number(run->target, DRV_TABLE_CREATED))
        return drv_files_refuse_own_writes(error);
    g_autofree char *difference =
        drv_definition_difference(drv_table_describe_copy(run->target), drv_table_describe_copy(table));
    return !difference || drv_files_refuse_altered(difference, error);
}

/* Takes the write ids that the target lacks. Those of the last batch stay open. */
static gboolean allocate(DrvFilesRun *run, GError **error)
{
    const char *name = drv_files_current_name(run);
    gint64 high = run->target_ids.writes.high, cut = run->snapshot.writes.high;

    if (high == cut)
        return TRUE;
    if (high == 0 && run->is_hidden)
        return !drv_hive_step(run->job, "call", "repl_tbl_writeid_state %s.%s:%" PRId64, database_of(run), name, cut) ||
               drv_ids_register(run->job->target.metastore, database_of(run), name, cut, error);
    if (!drv_hive_step(run->job, "call", "allocate_table_write_ids %" PRId64 " to %" PRId64, high + 1, cut))
        return TRUE;
    for (guint count = 0; high < cut; high += count) {
        count = MIN(cut - high, DRV_WRITE_ID_BATCH);
        if (!check_locks(run, error) || (run->is_hidden && !drv_txns_commit(run->target_hold, error)) ||
            !drv_txns_allocate(run->target_hold, database_of(run), name, high + 1, count, error))
            return FALSE;
    }
    return TRUE;
}

static char *directory_of(const DrvFilesRun *run, const DrvThrift *change)
{
    return drv_path_join(run->site.path, drv_thrift_get_text(change, DRV_CHANGE_PATH));
}

static gboolean create_directory(DrvFilesRun *run, const DrvThrift *change, const char *directory, GError **error)
{
    g_autoptr(DrvAccessLimit) limit = drv_limit_parse(drv_thrift_get_text(change, DRV_CHANGE_LIMIT));
    g_autofree char *parent = drv_path_parent(directory);
    const char *steps = drv_path_below(run->site.path, parent);

    if (drv_thrift_get_number(change, DRV_CHANGE_CREATE) &&
        !drv_target_dir_remove(&run->site, run->job, directory, error))
        return FALSE;
    if (run->job->dry_run)
        return TRUE;
    /* The plan for a transactional table has only the last level of each partition. */
    if (drv_kind_is_transactional(run->kind) && steps && *steps &&
        !drv_ownership_mkdir(run->site.owner, run->site.path, steps, run->limit, error))
        return FALSE;
    return drv_ownership_make(run->site.owner, directory, limit, error);
}

static gboolean restrict_members(DrvFilesRun *run, const DrvThrift *members, const char *directory, GError **error)
{
    for (guint i = 0; i < drv_thrift_count(members); i++) {
        const DrvThrift *member = drv_thrift_at(members, i);
        g_autofree char *path = drv_path_join(directory, drv_thrift_get_text(member, DRV_MEMBER_NAME));
        g_autoptr(DrvAccessLimit) limit = drv_limit_parse(drv_thrift_get_text(member, DRV_MEMBER_LIMIT));
        if (drv_hive_step(run->job, "restrict", "%s%s", run->site.storage->url, path) &&
            !drv_ownership_restrict(run->site.owner, path, limit, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean move_in(gpointer change, gpointer data, GError **error)
{
    DrvFilesRun *run = data;
    const DrvThrift *additions = drv_thrift_get(change, DRV_CHANGE_ADDITIONS);
    g_autofree char *directory = directory_of(run, change);

    if (drv_thrift_get(change, DRV_CHANGE_CREATE) && !create_directory(run, change, directory, error))
        return FALSE;
    if (!restrict_members(run, drv_thrift_get(change, DRV_CHANGE_RESTRICTIONS), directory, error))
        return FALSE;
    for (guint i = 0; i < drv_thrift_count(additions); i++) {
        const DrvThrift *addition = drv_thrift_at(additions, i);
        g_autofree char *from = drv_files_staged_path(run, addition);
        g_autofree char *to = drv_path_join(directory, drv_thrift_get_text(addition, DRV_ADDITION_NAME));
        if ((drv_thrift_get_number(addition, DRV_ADDITION_REPLACES) &&
             !drv_target_dir_remove(&run->site, run->job, to, error)) ||
            !drv_target_dir_move(&run->site, run->job, from, to, error) || !drv_failpoint("hive-moved", error))
            return FALSE;
    }
    return TRUE;
}

static gboolean send_partitions(DrvFilesRun *run, const GPtrArray *changes, int field, GError **error)
{
    g_autoptr(DrvThrift) records = drv_thrift_new_list(DRV_THRIFT_STRUCT);
    const char *method = field == DRV_CHANGE_ADD ? "add_partitions" : "alter_partitions";

    for (guint i = 0; i < changes->len; i++) {
        const char *path = drv_thrift_get_text(changes->pdata[i], DRV_CHANGE_PATH);
        const DrvThrift *source = drv_thrift_get(changes->pdata[i], field);
        const char *location = drv_thrift_get_text(changes->pdata[i], DRV_CHANGE_LOCATION);
        if (source && drv_hive_step(run->job, "call", "%s %s", method, path))
            drv_thrift_add(records, drv_partition_translate(source, run->target, location));
        drv_report_add(run->job->report, "partitions_added", source && field == DRV_CHANGE_ADD);
    }
    if (drv_thrift_count(records) == 0)
        return TRUE;
    return check_locks(run, error) &&
           drv_metastore_call_void(run->job->target.metastore, method,
                                   field == DRV_CHANGE_ADD
                                       ? drv_thrift_pack("1o", g_steal_pointer(&records))
                                       : drv_thrift_pack("1s 2s 3o", database_of(run), drv_files_current_name(run),
                                                         g_steal_pointer(&records)),
                                   error) &&
           drv_failpoint("hive-partitions", error);
}

static gboolean alter_partitions(DrvFilesRun *run, const GPtrArray *changes, GError **error)
{
    return send_partitions(run, changes, DRV_CHANGE_ALTER, error);
}

static gboolean add_partitions(DrvFilesRun *run, const GPtrArray *changes, GError **error)
{
    return send_partitions(run, changes, DRV_CHANGE_ADD, error);
}

static guint depth_of(const DrvThrift *change)
{
    const char *path = drv_thrift_get_text(change, DRV_CHANGE_PATH);
    guint depth = *path != '\0';

    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* Level by level, so that a directory has its rights before anything is in it. */
static gboolean fill_directories(DrvFilesRun *run, const GPtrArray *changes, GError **error)
{
    for (guint depth = 0, left = changes->len; left > 0; depth++) {
        g_autoptr(GPtrArray) level = g_ptr_array_new();
        for (guint i = 0; i < changes->len; i++) {
            if (depth_of(changes->pdata[i]) == depth)
                g_ptr_array_add(level, changes->pdata[i]);
        }
        left -= level->len;
        if (!drv_hive_in_parallel(run->job, level, move_in, run, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean remove_pieces(gpointer change, gpointer data, GError **error)
{
    DrvFilesRun *run = data;
    const DrvThrift *names = drv_thrift_get(change, DRV_CHANGE_REMOVALS);
    g_autofree char *directory = directory_of(run, change);

    for (guint i = 0; i < drv_thrift_count(names); i++) {
        g_autofree char *path = drv_path_join(directory, drv_thrift_text(drv_thrift_at(names, i)));
        if (!drv_target_dir_remove(&run->site, run->job, path, error) || !drv_failpoint("hive-removed", error))
            return FALSE;
    }
    return TRUE;
}

static gboolean remove_files(DrvFilesRun *run, const GPtrArray *changes, GError **error)
{
    return drv_hive_in_parallel(run->job, changes, remove_pieces, run, error);
}

static gboolean drop_partitions(DrvFilesRun *run, const GPtrArray *changes, GError **error)
{
    for (guint i = 0; i < changes->len; i++) {
        const DrvThrift *values = drv_thrift_get(changes->pdata[i], DRV_CHANGE_DROP);
        drv_report_add(run->job->report, "partitions_dropped", values != NULL);
        if (values &&
            drv_hive_step(run->job, "call", "drop_partition %s",
                          drv_thrift_get_text(changes->pdata[i], DRV_CHANGE_PATH)) &&
            !drv_metastore_call_void(
                run->job->target.metastore, "drop_partition",
                drv_thrift_pack("1s 2s 3O 4b", database_of(run), drv_files_current_name(run), values, FALSE), error))
            return FALSE;
    }
    return TRUE;
}

static gboolean commit(DrvFilesRun *run, GError **error)
{
    if (!run->target_hold || run->job->dry_run)
        return TRUE;
    guint count = drv_txns_count_writes(run->target_hold);
    if (count > 0)
        drv_hive_step(run->job, "call", "commit_txn, %u times", count);
    return check_locks(run, error) && drv_txns_commit(run->target_hold, error) &&
           drv_ids_expect(run->job->target.metastore, database_of(run), drv_files_current_name(run),
                          run->snapshot.writes.high, error);
}

static gboolean begin(DrvFilesRun *run, GError **error)
{
    DrvMigrationMarker *marker = &run->marker;
    gboolean hides = !run->target || run->is_hidden || must_hide(run);

    marker->is_settled = FALSE;
    marker->files = run->plan.sums.found + run->plan.sums.stray;
    marker->partition_files = run->plan.sums.found;
    marker->next_files = run->plan.sums.next;
    marker->definition = drv_definition_hash(drv_table_describe_copy(run->target));
    marker->next_definition = drv_definition_hash(drv_table_describe_copy(run->wanted));
    marker->partitions = 0;
    marker->has_gaps |= run->snapshot.writes.open || run->job->selections;
    if (!lock_target(run, error) || !expect_unaltered(run, error) || !save_marker(run, error))
        return FALSE;
    if (!define(run, hides, error) || !allocate(run, error) || !drv_failpoint("hive-allocated", error))
        return FALSE;
    marker->cut = run->snapshot.writes.high;
    marker->shape = drv_definition_hash(drv_table_shape(run->target));
    marker->definition = drv_definition_hash(drv_table_describe_copy(run->target));
    return save_marker(run, error);
}

static gboolean change(DrvFilesRun *run, GError **error)
{
    DrvSpool *directories = run->plan.directories, *partitions = run->plan.partitions;

    if (!drv_files_each_batch(run, partitions, alter_partitions, error) ||
        !drv_files_each_batch(run, directories, fill_directories, error) ||
        !drv_files_each_batch(run, partitions, add_partitions, error) || !commit(run, error))
        return FALSE;
    /* Files go before their partition, so that a rerun still finds what is left to do. */
    return drv_files_each_batch(run, directories, remove_files, error) &&
           drv_files_each_batch(run, partitions, drop_partitions, error);
}

static gboolean reveal(DrvFilesRun *run, GError **error)
{
    const DrvHiveNames names = {run->names->source, run->hidden_name};

    if (!drv_constraints_mirror(run->job, &names, DRV_CONSTRAINTS_OWN, NULL, error) || !define(run, FALSE, error))
        return FALSE;
    return commit(run, error); /* the write ids must have followed the table to its name */
}

static gboolean add_prints(const GPtrArray *units, gpointer sum, G_GNUC_UNUSED GError **error)
{
    for (guint i = 0; i < units->len; i++)
        *(guint64 *)sum += drv_files_partition_fingerprint(units->pdata[i]);
    return TRUE;
}

/* As the metastore has stored them. */
static gboolean print_partitions(DrvFilesRun *run, guint64 *print, GError **error)
{
    g_auto(DrvPartitions) target = {0};

    if (run->job->dry_run || drv_spool_count(run->plan.partitions) == 0)
        return TRUE;
    *print = DRV_NO_PARTITIONS;
    return drv_partitions_load(&target, run->job->target.metastore, run->target, error) &&
           drv_partition_pairs_each((DrvPartitions[]){{0}, target}, NULL, add_prints, print, error);
}

gboolean drv_files_publish(DrvFilesRun *run, GError **error)
{
    DrvMigrationMarker *marker = &run->marker;
    guint64 partitions = run->job->selections ? marker->partitions : run->plan.found_partitions;

    if (!begin(run, error) || !change(run, error) || (run->is_hidden && !reveal(run, error)) ||
        !print_partitions(run, &partitions, error))
        return FALSE;
    marker->is_settled = TRUE;
    marker->files = run->plan.sums.next;
    marker->definition = drv_definition_hash(drv_table_describe_copy(run->target));
    marker->partitions = partitions;
    marker->has_gaps = run->snapshot.writes.open || run->job->selections;
    return save_marker(run, error);
}
