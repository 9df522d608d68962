#include "hive/migrate/files/private.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hive/migrate/statistics.h"
#include "hive/model/filesystem.h"
#include "hive/model/read_lock.h"
#include "hive/model/reference.h"

#define MAX_ADVANCE 100000 /* write ids; beyond this the table is copied anew */

void drv_files_run_clear(DrvFilesRun *run)
{
    g_clear_pointer(&run->flattening, drv_flattening_free);
    g_clear_pointer(&run->slots, drv_slots_free);
    g_clear_pointer(&run->source_txns, drv_txns_free);
    g_clear_pointer(&run->target_txns, drv_txns_free);
    g_clear_pointer(&run->plan.steps, drv_table_plan_free);
    drv_layout_clear(&run->layout);
    drv_date_check_clear(&run->dates);
    g_clear_pointer(&run->limit, g_array_unref);
    drv_target_dir_clear(&run->dir);
    drv_partitions_clear(&run->partitions[DRV_SOURCE]);
    drv_partitions_clear(&run->partitions[DRV_TARGET]);
    drv_hive_snapshot_clear(&run->snapshot);
    drv_hive_snapshot_clear(&run->target_ids);
    drv_thrift_free(run->source);
    drv_thrift_free(run->target);
    drv_thrift_free(run->wanted);
    g_free(run->hidden_name);
    g_free(run->stage);
    g_free(run->plan.location);
    g_free(run->plan.record);
}

static gboolean read_source(DrvFilesRun *run, GError **error)
{
    drv_thrift_free(run->source);
    run->source = drv_source_table(run->job, run->names->source, error);
    return run->source != NULL;
}

/* Nothing changes in a backup. */
static gboolean lock_source(DrvFilesRun *run, GError **error)
{
    DrvHiveSide *side = &run->job->source;

    if (!side->backup.locate && !(run->source_txns = drv_files_open_txns(run, side, error)))
        return FALSE;
    return drv_source_lock(run->job, run->source_txns, run->names->source, &run->source, &run->snapshot,
                           &run->partitions[DRV_SOURCE], error);
}

static gboolean read_both(DrvFilesRun *run, GError **error)
{
    DrvHiveSide *target = &run->job->target;

    if (!drv_kind_is_transactional(run->kind)) {
        if (drv_table_is_flattened(run->source) &&
            !drv_hive_snapshot_take(&run->snapshot, run->job->source.metastore, run->job->source.database,
                                    run->names->source, error))
            return FALSE;
        if (!drv_partitions_load_source(&run->partitions[DRV_SOURCE], run->job, run->source, error))
            return FALSE;
    } else if (!lock_source(run, error) || !(run->target_txns = drv_files_open_txns(run, target, error)) ||
               !drv_hive_snapshot_take(&run->target_ids, target->metastore, target->database,
                                       drv_files_current_name(run), error)) {
        return FALSE;
    }
    if (drv_table_kind(run->source) != run->kind)
        return drv_hive_fail(error, "run the command again", "the table has just changed on the source");
    return (!run->target || drv_partitions_load(&run->partitions[DRV_TARGET], target->metastore, run->target, error)) &&
           drv_selections_check(run->job->selections, run->partitions, error);
}

/* An aborted write id is so for good. Only dropping the table clears it, on Hive 4 only with its files. */
static gboolean must_register_anew(const DrvFilesRun *run)
{
    const DrvValidIds *ids = &run->target_ids.writes;

    if (run->kind == DRV_TABLE_PLAIN || !run->target)
        return FALSE;
    return ids->aborted || run->snapshot.writes.high < run->marker.source_cut ||
           (ids->high > 0 && run->snapshot.writes.high - ids->high > MAX_ADVANCE);
}

/* The guard looks again under the lock. The marker is saved first, so that a rerun knows the files for drover's. */
static gboolean drop_target(DrvFilesRun *run, GError **error)
{
    const DrvHiveSide *side = &run->job->target;
    const char *name = drv_files_current_name(run);

    if (!drv_txns_lock(run->target_txns, DRV_HIVE_LOCK_EXCLUSIVE, side->database, name, NULL, run->job->lock_wait,
                       error) ||
        !drv_hive_snapshot_take(&run->target_ids, side->metastore, side->database, name, error) ||
        !drv_files_guard_table(run, error))
        return FALSE;
    return drv_migration_save(&run->marker, run->dir.lock, error) &&
           drv_metastore_drop_table(side->metastore, side->database, name, error) &&
           drv_txns_commit(run->target_txns, error);
}

static gboolean forget_target(DrvFilesRun *run, GError **error)
{
    const DrvHiveSide *side = &run->job->target;
    const char *name = drv_files_current_name(run);

    if (run->job->selections)
        return drv_hive_refuse(error, "run the command without --partition",
                               "the target's write ids cannot be continued, so all of it must be copied anew");
    if (run->job->is_metadata_only)
        return drv_hive_refuse(error, "run the command without --metadata-only",
                               "the target's write ids cannot be continued, so all of it must be copied anew");
    drv_warn(
        "the write ids of %s.%s cannot be continued, so it is copied anew; repeat any GRANT that only the target had",
        side->database, run->names->target);
    run->marker.is_settled = FALSE;
    if (drv_hive_step(run->job, "call", "drop_table %s.%s", side->database, name) && !drop_target(run, error))
        return FALSE;
    drv_partitions_clear(&run->partitions[DRV_TARGET]);
    drv_hive_snapshot_clear(&run->target_ids);
    g_clear_pointer(&run->target, drv_thrift_free);
    run->is_hidden = FALSE;
    run->marker.source_cut = 0;
    return drv_files_plan(run, error);
}

static void decide_definition(DrvFilesRun *run, const DrvWarehouse *warehouse)
{
    const DrvHiveJob *job = run->job;
    gboolean is_plain = run->kind == DRV_TABLE_PLAIN, is_uncopied = is_plain && !run->layout.root;
    g_autofree char *source = g_strconcat(job->source.database, ".", run->names->source, NULL);

    drv_thrift_free(run->wanted);
    run->wanted = drv_table_translate(run->source, job->target.database, run->names->target,
                                      is_uncopied ? run->layout.location : run->plan.location ?: run->dir.location);
    /* A metastore would move the files of a managed table whose location changes with its name. */
    gboolean needs_external =
        run->slots || (run->target ? drv_table_is_external(run->target) : warehouse->needs_external);
    if (is_plain && !drv_table_is_external(run->wanted) && needs_external)
        drv_table_make_external(run->wanted, TRUE);
    /* Whose table it is, and whether DROP TABLE removes its files, are the target's to change. */
    if (run->target && drv_files_is_ours(run)) {
        drv_table_copy_owner(run->wanted, run->target);
        drv_table_put(run->wanted, "external.table.purge", drv_table_parameter(run->target, "external.table.purge"));
    }
    /* To drop the table must not remove files that others read. */
    gboolean is_registered_only = job->is_metadata_only && !run->target;
    if (is_plain && (is_uncopied || run->layout.uncopied->len > 0 || is_registered_only))
        drv_table_make_external(run->wanted, FALSE);
    g_autofree char *origin = drv_table_origin(run->source, job->source_id);
    drv_table_put(run->wanted, DRV_SOURCE_PARAMETER, source);
    drv_table_put(run->wanted, DRV_ORIGIN_PARAMETER, origin);
    drv_table_put(run->wanted, DRV_UNIT_PARAMETER, run->plan.record);
    drv_table_put(run->wanted, DRV_FLAT_COPY_PARAMETER, drv_table_is_flattened(run->source) ? "true" : NULL);
    if (is_uncopied)
        drv_table_put(run->wanted, DRV_TARGET_DIR_PARAMETER, run->dir.location);
    gboolean had_outside = job->selections && drv_table_parameter(run->target, DRV_OUTSIDE_PARAMETER);
    if (is_plain && !run->slots && (g_hash_table_size(run->layout.outside) > 0 || had_outside))
        drv_table_put(run->wanted, DRV_OUTSIDE_PARAMETER, "true");
    /* A base made there would claim to cover the writes that are still to come. */
    if (run->snapshot.writes.open && !is_plain)
        drv_table_put(run->wanted, "no_auto_compaction", "true");
}

static gboolean assign_id(DrvFilesRun *run, GError **error)
{
    if (!drv_files_is_ours(run)) {
        run->marker = (DrvMigrationMarker){.source = drv_files_identity(run->source)};
        if (!drv_random_bytes(&run->marker.id, sizeof run->marker.id, error))
            return FALSE;
    }
    g_autofree char *id = drv_hive_hex(run->marker.id);
    drv_table_put(run->wanted, DRV_MIGRATION_PARAMETER, id);
    return TRUE;
}

static gboolean is_up_to_date(const DrvFilesRun *run)
{
    gboolean has_steps = drv_table_plan_count(run->plan.steps, 0, DRV_FILES_OPS - 1) > 0;

    static const char *const own[] = {DRV_MIGRATION_PARAMETER, DRV_SOURCE_PARAMETER, DRV_ORIGIN_PARAMETER,
                                      DRV_UNIT_PARAMETER};

    if (!run->target || !run->marker.is_settled || has_steps || run->target_ids.writes.high != drv_files_cut(run))
        return FALSE;
    for (gsize i = 0; i < G_N_ELEMENTS(own); i++) {
        if (g_strcmp0(drv_table_parameter(run->wanted, own[i]), drv_table_parameter(run->target, own[i])) != 0)
            return FALSE;
    }
    g_autofree char *difference =
        drv_definition_difference(drv_table_describe_copy(run->wanted), drv_table_describe_copy(run->target));
    return !difference;
}

/* The same ALTER on both sides, an ANALYZE on the target, files that others have brought, or a marker of an earlier
 * version leaves the marker behind a table that needs nothing. */
static gboolean refresh_marker(DrvFilesRun *run, GError **error)
{
    DrvMigrationMarker *marker = &run->marker, before = *marker;

    marker->definition = drv_definition_hash(drv_table_describe_copy(run->target));
    marker->partitions = run->job->selections ? marker->partitions : run->plan.found_partitions;
    marker->files = run->kind == DRV_TABLE_PLAIN ? run->plan.sums.next : marker->files;
    marker->cut = drv_files_cut(run);
    marker->directory = run->directory;
    gboolean is_same = marker->definition == before.definition && marker->partitions == before.partitions;
    is_same &= marker->files == before.files && marker->cut == before.cut && marker->directory == before.directory;
    return run->job->dry_run || is_same || drv_migration_save(marker, run->dir.lock, error);
}

static gint64 measure(const DrvPartitionPair *pair, const DrvThrift *target, gpointer data)
{
    const DrvFilesRun *run = data;
    DrvUnitRecord record = {0};

    if (run->kind != DRV_TABLE_PLAIN || run->job->is_metadata_only)
        return DRV_SIZE_UNKNOWN;
    if (run->slots)
        return drv_unit_record_parse(drv_unit_record_of(pair, target), &record) ? (gint64)record.bytes
                                                                                : DRV_SIZE_UNKNOWN;
    const DrvLayoutNode *node = drv_layout_node_at(&run->layout, pair->locations[DRV_TARGET]);
    return node && node->is_wanted ? (gint64)node->bytes : DRV_SIZE_UNKNOWN;
}

/* The target's readers need not wait for this, so its lock goes first. */
static gboolean copy_statistics(DrvFilesRun *run, GError **error)
{
    const DrvStatisticsCopy copy = {
        .job = run->job,
        .source = &run->partitions[DRV_SOURCE],
        .name = run->names->target,
        .snapshot = drv_kind_is_transactional(drv_table_stored_kind(run->source)) ? &run->snapshot : NULL,
        .is_whole = !run->job->selections && run->plan.retained == 0,
        .measure = measure,
        .data = run};
    gboolean is_complete = FALSE;

    g_clear_pointer(&run->target_txns, drv_txns_free);
    drv_partitions_clear(&run->partitions[DRV_TARGET]);
    if (run->plan.statistics == 0 || run->plan.statistics == run->marker.statistics)
        return TRUE;
    if (!drv_failpoint("hive-statistics", error) || !drv_statistics_copy(&copy, &is_complete, error))
        return FALSE;
    run->marker.statistics = run->plan.statistics;
    return !is_complete || drv_migration_save(&run->marker, run->dir.lock, error);
}

static void report_retained(const DrvFilesRun *run)
{
    guint64 count = run->plan.retained;
    g_autofree char *label = g_strconcat(run->job->source.database, ".", run->names->source, NULL);

    if (count == 0)
        return;
    drv_report_add(run->job->report, "partitions_kept", (gint64)count);
    drv_report_result(run->job->report, "kept",
                      json_pack("{s:o, s:I}", "table", drv_json_text(label), "partitions", (json_int_t)count),
                      "%s: the source has dropped %" G_GUINT64_FORMAT " partition%s; --delete drops %s here", label,
                      count, count == 1 ? "" : "s", count == 1 ? "it" : "them");
}

static void report_data_that_stays(const DrvFilesRun *run)
{
    const DrvUncopiedDir *first = NULL;
    guint count = 0;

    for (guint i = 0; i < run->layout.uncopied->len; i++) {
        const DrvUncopiedDir *each = run->layout.uncopied->pdata[i];
        first = first || each->owner ? first : each;
        count += !each->owner;
    }
    if (!first)
        return;
    g_autofree char *label = g_strconcat(run->job->source.database, ".", run->names->source, NULL);
    g_autofree char *url = drv_url_without_secret(first->location);
    drv_report_result(
        run->job->report, "stays",
        json_pack("{s:o, s:o, s:i}", "table", drv_json_text(label), "location", drv_json_text(url), "locations", count),
        "%s: the data at %s%s is not on the source's file system, and stays there; --source-fs copies it", label, url,
        count > 1 ? " and other places" : "");
}

static gboolean finish(DrvFilesRun *run, GError **error)
{
    g_autofree char *stage = drv_path_parent(run->stage);

    if (run->snapshot.writes.open && run->job->finishes)
        return drv_hive_fail(error, "stop its writers, and run the command again", "it has %u open writes",
                             run->snapshot.writes.open->len);
    if (run->snapshot.writes.open)
        drv_warn("%s.%s has %u open writes, which stay behind%s", run->job->source.database, run->names->source,
                 run->snapshot.writes.open->len,
                 run->slots ? "" : "; until a later run brings them, the target does not compact it");
    report_retained(run);
    if (run->plan.sums.adopted > 0)
        drv_report_add(run->job->report, "files_adopted", (gint64)run->plan.sums.adopted);
    if (run->kind == DRV_TABLE_PLAIN) {
        report_data_that_stays(run);
        drv_layout_register_copies(&run->layout);
    }
    if (run->job->dry_run)
        return TRUE;
    if (!run->slots)
        return drv_target_dir_remove(&run->dir, stage, error) && copy_statistics(run, error);
    return (run->job->is_metadata_only || drv_slots_remove_unused(run->slots, run->job, error)) &&
           copy_statistics(run, error);
}

static gboolean guard_drops(const DrvFilesRun *run, GError **error)
{
    guint64 count = drv_table_plan_count(run->plan.steps, DRV_OP_DROP_PARTITION, DRV_OP_DROP_PARTITION);

    if (count == 0)
        return TRUE;
    if (g_hash_table_size(run->partitions[DRV_SOURCE].names) == 0 && run->job->max_delete == G_MAXUINT64)
        return drv_hive_fail(error, "if that is right, allow the drops with --max-delete N",
                             "nothing was dropped: it has no partition at all on the source");
    return drv_hive_count_deletes(run->job, count, error);
}

static gboolean prepare(DrvFilesRun *run, const DrvWarehouse *warehouse, GError **error)
{
    if (!read_source(run, error))
        return FALSE;
    run->kind = drv_table_kind(run->source);
    if (!drv_files_open_target(run, warehouse, error) || !read_both(run, error) || !drv_files_guard_table(run, error))
        return FALSE;
    if (!drv_files_source_directory(run->job, run->source, &run->directory, error))
        return FALSE;
    if (!drv_files_upgrade_marker(run, error) || !drv_date_check_open(&run->dates, run->job, run->source, error) ||
        !drv_files_plan(run, error))
        return FALSE;
    decide_definition(run, warehouse);
    if (!drv_files_guard_plan(run, error) || !guard_drops(run, error))
        return FALSE;
    if (must_register_anew(run) && !forget_target(run, error))
        return FALSE;
    return assign_id(run, error);
}

static gboolean execute(DrvFilesRun *run, GError **error)
{
    DrvReport *report = run->job->report;
    DrvTablePlan *steps = run->plan.steps;

    drv_files_plan_table(run);
    if (!drv_table_plan_run(steps, run, error))
        return FALSE;
    if (drv_files_count_partition_steps(run) > 0) {
        drv_report_add(report, "partitions_added",
                       (gint64)drv_table_plan_count(steps, DRV_OP_ADD_PARTITION, DRV_OP_ADD_PARTITION));
        drv_report_add(report, "partitions_dropped",
                       (gint64)drv_table_plan_count(steps, DRV_OP_DROP_PARTITION, DRV_OP_DROP_PARTITION));
    }
    if (run->job->dry_run) { /* otherwise the copy engine has counted them */
        report->files_copied += drv_table_plan_count(steps, DRV_OP_COPY, DRV_OP_COPY) +
                                drv_table_plan_count(steps, DRV_OP_FILL_SLOT, DRV_OP_FILL_SLOT);
        report->bytes_copied += run->plan.sums.bytes;
    }
    return TRUE;
}

gboolean drv_files_migrate(DrvHiveJob *job, const DrvWarehouse *warehouse, DrvSharedDirs *shared_dirs,
                           const DrvHiveNames *names, gboolean *is_changed, GError **error)
{
    g_auto(DrvFilesRun) run = {.job = job,
                               .shared_dirs = shared_dirs,
                               .names = names,
                               .hidden_name = drv_hive_own_name(names->target, DRV_HIDDEN_PURPOSE)};

    if (!prepare(&run, warehouse, error))
        return FALSE;
    *is_changed = !is_up_to_date(&run);
    return (*is_changed ? execute : refresh_marker)(&run, error) && finish(&run, error);
}
