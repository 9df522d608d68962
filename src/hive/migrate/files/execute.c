/* A kill at any step leaves the target's readers a state that the source has had, or no table. New deltas and bases
 * have write ids that are still open, and so count only once those are committed. Where that is not enough, the table
 * is hidden first. */
#include "hive/migrate/files/private.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hive/migrate/metadata/constraint.h"

/* Before each call that changes the table. */
static gboolean check_locks(DrvFilesRun *run, GError **error)
{
    return drv_writer_lock_check(run->dir.lock, error) &&
           (!run->target_txns || drv_txns_check(run->target_txns, error));
}

/* Waits for the target's readers and writers, and makes sure that none has written since the plan. */
static gboolean lock_target(gpointer context, G_GNUC_UNUSED const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    const DrvHiveSide *side = &run->job->target;
    g_auto(DrvHiveSnapshot) now = {0};

    if (!drv_txns_lock(run->target_txns, DRV_HIVE_LOCK_EXCLUSIVE, side->database, drv_files_current_name(run), NULL,
                       run->job->lock_wait, error) ||
        !drv_hive_snapshot_take(&now, side->metastore, side->database, drv_files_current_name(run), error))
        return FALSE;
    if (now.writes.high != run->target_ids.writes.high)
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
        drv_metastore_table(run->job->target.metastore, run->job->target.database, drv_files_current_name(run), error);
    if (!table)
        return FALSE;
    if (drv_table_create_time(table) != drv_table_create_time(run->target))
        return drv_files_refuse_own_writes(error);
    g_autofree char *difference =
        drv_definition_difference(drv_table_describe_copy(run->target), drv_table_describe_copy(table));
    return !difference || drv_files_refuse_altered(difference, error);
}

/* Before the first change, the marker gets both states, so that a rerun knows either for drover's own. */
static gboolean begin(gpointer context, G_GNUC_UNUSED const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    DrvMigrationMarker *marker = &run->marker;

    marker->is_settled = FALSE;
    marker->files = run->plan.sums.found + run->plan.sums.stray;
    marker->partition_files = run->plan.sums.found;
    marker->next_files = run->plan.sums.next;
    marker->definition = drv_definition_hash(drv_table_describe_copy(run->target));
    marker->next_definition = drv_definition_hash(drv_table_describe_copy(run->wanted));
    marker->partitions = marker->statistics = 0;
    marker->source = drv_files_identity(run->source);
    g_snprintf(marker->table, sizeof marker->table, "%s.%s", run->job->target.database, run->names->target);
    marker->has_gaps |= run->snapshot.writes.open || run->job->selections;
    return expect_unaltered(run, error) && drv_migration_save(marker, run->dir.lock, error);
}

/* Creates or alters the table, under either name. */
static gboolean define(gpointer context, const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    gboolean hides = step->number != 0, has_own_location = !drv_table_parameter(run->wanted, DRV_TARGET_DIR_PARAMETER);
    const char *name = hides ? run->hidden_name : run->names->target;
    g_autoptr(DrvThrift) table = drv_thrift_copy(run->wanted);
    g_autofree char *hidden = g_strconcat(run->dir.location, DRV_HIDDEN_LOCATION, NULL);
    DrvMetastore *metastore = run->job->target.metastore;

    drv_table_set_name(table, name);
    if (run->target) {
        if (hides && has_own_location && !run->slots)
            drv_sd_set_location(drv_table_sd(table), hidden);
        drv_table_set_catalog(table, drv_table_catalog(run->target));
        drv_table_copy_create_time(table, run->target);
        if (!check_locks(run, error) ||
            !drv_metastore_alter_table(metastore, drv_files_current_name(run), table, error))
            return FALSE;
    } else {
        /* The directory comes first, or the metastore would make it with the warehouse's rights. */
        if (has_own_location && !drv_ownership_make(run->dir.owner, run->dir.path, run->limit, error))
            return FALSE;
        if (!drv_metastore_create_table(metastore, table, error))
            return FALSE;
    }
    run->is_hidden = hides;
    drv_partitions_clear(&run->partitions[DRV_TARGET]);
    drv_thrift_free(run->target);
    run->target = drv_metastore_table(metastore, run->job->target.database, name, error);
    if (run->target && (drv_table_kind(run->target) != run->kind ||
                        drv_table_is_external(run->target) != drv_table_is_external(run->wanted)))
        return drv_fail(error, DRV_ERROR_FAILED, "the target's metastore has made another kind of table of it");
    return run->target && drv_failpoint("hive-defined", error);
}

/* Takes the write ids that the target lacks. Those of the last batch stay open. */
static gboolean allocate(gpointer context, G_GNUC_UNUSED const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    const char *database = run->job->target.database, *name = drv_files_current_name(run);
    gint64 high = run->target_ids.writes.high, cut = drv_files_cut(run);

    if (high == 0 && run->is_hidden)
        return drv_ids_register(run->job->target.metastore, database, name, cut, error);
    for (guint count = 0; high < cut; high += count) {
        count = MIN(cut - high, DRV_WRITE_ID_BATCH);
        if (!check_locks(run, error) || (run->is_hidden && !drv_txns_commit(run->target_txns, error)) ||
            !drv_txns_allocate(run->target_txns, database, name, high + 1, count, error))
            return FALSE;
    }
    return TRUE;
}

/* Before they are committed, or a rerun would take them for the target's own writes. */
static gboolean record_ids(gpointer context, G_GNUC_UNUSED const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;

    run->marker.cut = drv_files_cut(run);

    run->marker.shape = drv_definition_hash(drv_table_shape(run->target));
    run->marker.definition = drv_definition_hash(drv_table_describe_copy(run->target));
    return drv_failpoint("hive-allocated", error) && drv_migration_save(&run->marker, run->dir.lock, error);
}

static gboolean send_partitions(gpointer context, const GPtrArray *steps, GError **error)
{
    DrvFilesRun *run = context;
    DrvMetastore *metastore = run->job->target.metastore;
    g_autoptr(DrvThrift) records = drv_thrift_new_list(DRV_THRIFT_STRUCT);
    const DrvTableStep *first = steps->pdata[0];

    for (guint i = 0; i < steps->len; i++) {
        const DrvTableStep *step = steps->pdata[i];
        DrvThrift *record = drv_partition_translate(step->value, run->target, step->source);
        drv_partition_put(record, DRV_UNIT_PARAMETER, step->limit);
        drv_partition_put(record, DRV_MAPPED_PARAMETER,
                          drv_layout_is_mapped(&run->layout, step->source) ? "true" : NULL);
        drv_thrift_add(records, record);
    }
    if (!check_locks(run, error))
        return FALSE;
    gboolean is_done = first->op == DRV_OP_ADD_PARTITION
                           ? drv_metastore_add_partitions(metastore, records, error)
                           : drv_metastore_alter_partitions(metastore, run->target, records, error);
    return is_done && drv_failpoint("hive-partitions", error);
}

static gboolean restrict_path(gpointer context, const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    g_autoptr(DrvAccessLimit) limit = drv_limit_parse(step->limit);

    return drv_ownership_restrict(run->dir.owner, step->path, limit, error);
}

static gboolean remove_path(gpointer context, const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;

    return drv_target_dir_remove(&run->dir, step->path, error) &&
           (step->op != DRV_OP_REMOVE || drv_failpoint("hive-removed", error));
}

/* They come level by level, so that a directory has its rights before anything is in it. */
static gboolean create_directory(gpointer context, const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    g_autoptr(DrvAccessLimit) limit = drv_limit_parse(step->limit);
    g_autofree char *parent = drv_path_parent(step->path);
    const char *between = drv_path_below(run->dir.path, parent);

    /* The plan for a transactional table has only the last level of each partition. */
    gboolean has_levels = drv_kind_is_transactional(run->kind) && !run->dir.is_object_store && between && *between;
    if (has_levels && !drv_ownership_mkdir(run->dir.owner, run->dir.path, between, run->limit, error))
        return FALSE;
    return drv_ownership_make(run->dir.owner, step->path, limit, error);
}

static gboolean move_in(gpointer context, const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;

    return drv_target_dir_move(&run->dir, step->source, step->path, error) && drv_failpoint("hive-moved", error);
}

static gboolean commit(gpointer context, G_GNUC_UNUSED const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    const DrvHiveSide *side = &run->job->target;

    if (!run->target_txns)
        return TRUE;
    guint count = drv_txns_count_writes(run->target_txns);
    if (count > 0)
        drv_hive_step(run->job, "call", "commit_txn, %u times", count);
    return check_locks(run, error) && drv_txns_commit(run->target_txns, error) &&
           drv_ids_expect(side->metastore, side->database, drv_files_current_name(run), drv_files_cut(run), error);
}

/* Its files have gone before it, so that a rerun still finds what is left to do. */
static gboolean drop_partition(gpointer context, const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;

    return drv_metastore_drop_partition(run->job->target.metastore, run->target, step->value, error);
}

static gboolean copy_constraints(gpointer context, G_GNUC_UNUSED const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    const DrvHiveNames names = {run->names->source, run->hidden_name, NULL};

    return drv_constraints_mirror(run->job, &names, DRV_CONSTRAINTS_OWN, NULL, error);
}

/* The second step checks that the write ids have followed the table to its name. */
static gboolean reveal(gpointer run, const DrvTableStep *step, GError **error)
{
    return define(run, step, error) && commit(run, step, error);
}

static gboolean add_fingerprints(const GPtrArray *pairs, gpointer sum, G_GNUC_UNUSED GError **error)
{
    for (guint i = 0; i < pairs->len; i++)
        *(guint64 *)sum += drv_files_partition_fingerprint(pairs->pdata[i]);
    return TRUE;
}

/* Partitions that have changed are read back, since a metastore may store them otherwise than it was given them. */
static gboolean settle(gpointer context, const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    DrvMigrationMarker *marker = &run->marker;
    g_auto(DrvPartitions) target = {0};
    gboolean reads_back = drv_files_count_partition_steps(run) > 0;

    marker->partitions = reads_back ? DRV_NO_PARTITIONS : step->number;
    if (reads_back &&
        !(drv_partitions_load(&target, run->job->target.metastore, run->target, error) &&
          drv_partition_pairs_each((DrvPartitions[]){{0}, target}, NULL, add_fingerprints, &marker->partitions, error)))
        return FALSE;
    marker->is_settled = TRUE;
    marker->source_cut = run->snapshot.writes.high;
    marker->directory = run->directory;
    marker->files = run->plan.sums.next;
    marker->definition = drv_definition_hash(drv_table_describe_copy(run->target));
    marker->has_gaps = run->snapshot.writes.open || run->job->selections;
    return drv_migration_save(marker, run->dir.lock, error);
}

const DrvTableOp drv_files_ops[] = {
    [DRV_OP_START_STAGING] = {.run = drv_files_start_staging},
    [DRV_OP_COPY] = {"copy", .run_batch = drv_files_copy},
    [DRV_OP_STAGE_EMPTY] = {.run = drv_files_stage_empty, .is_parallel = TRUE},
    [DRV_OP_CHECK_STAGED] = {.run = drv_files_check_staged, .is_parallel = TRUE},
    [DRV_OP_CLEAR_SLOT] = {"remove", remove_path, .is_parallel = TRUE},
    [DRV_OP_FILL_SLOT] = {"copy", .run_batch = drv_files_copy},
    [DRV_OP_CHECK_SLOT] = {.run = drv_files_check_slot, .is_parallel = TRUE},
    [DRV_OP_END_STAGING] = {.run = drv_files_end_staging},
    [DRV_OP_LOCK] = {"call", .run = lock_target},
    [DRV_OP_BEGIN] = {.run = begin},
    [DRV_OP_DEFINE] = {"call", .run = define},
    [DRV_OP_ALLOCATE] = {"call", .run = allocate},
    [DRV_OP_RECORD_IDS] = {.run = record_ids},
    [DRV_OP_ALTER_PARTITION] = {"call", .run_batch = send_partitions, .sends_partitions = TRUE},
    [DRV_OP_RESTRICT] = {"restrict", restrict_path, .is_parallel = TRUE},
    [DRV_OP_ADOPT] = {"adopt", drv_files_adopt, .is_parallel = TRUE},
    [DRV_OP_CLEAR] = {"remove", remove_path, .is_parallel = TRUE},
    [DRV_OP_MKDIR] = {.run = create_directory, .is_parallel = TRUE},
    [DRV_OP_MOVE] = {"move", move_in, .is_parallel = TRUE},
    [DRV_OP_PLACE] = {"move", .run_batch = drv_files_copy},
    [DRV_OP_ADD_PARTITION] = {"call", .run_batch = send_partitions, .sends_partitions = TRUE},
    [DRV_OP_COMMIT] = {.run = commit},
    [DRV_OP_REMOVE] = {"remove", remove_path, .is_parallel = TRUE},
    [DRV_OP_DROP_PARTITION] = {"call", .run = drop_partition},
    [DRV_OP_CONSTRAINTS] = {.run = copy_constraints, .runs_in_dry_run = TRUE},
    [DRV_OP_REVEAL] = {"call", .run = reveal},
    [DRV_OP_SETTLE] = {.run = settle},
};
