/* Whether the target is as drover left it. What someone has written or altered there is never undone. */
#include "hive/migrate/files/private.h"

#include "base/path.h"
#include "hive/migrate/tree.h"

#include <inttypes.h>

gboolean drv_files_refuse_own_writes(GError **error)
{
    return drv_hive_refuse(error, DRV_START_AFRESH, "the target has writes of its own, and is left as it is");
}

gboolean drv_files_refuse_altered(const char *what, GError **error)
{
    return drv_hive_refuse(error, "undo that, or make the same change on the source; or " DRV_START_AFRESH,
                           "the target was altered, and is left as it is: the definitions differ in %s", what);
}

guint64 drv_files_identity(const DrvThrift *table)
{
    return drv_hive_hash("%s.%s %" PRId64 " %" PRId64, drv_table_database(table), drv_table_name(table),
                         drv_table_create_time(table), drv_table_id(table));
}

gboolean drv_files_is_ours(const DrvFilesRun *run)
{
    g_autofree char *id = drv_hive_hex(run->marker.id);

    return run->marker.id && g_strcmp0(drv_table_parameter(run->target, DRV_MIGRATION_PARAMETER), id) == 0;
}

static gboolean expect_same(json_t *source, json_t *target, GError **error)
{
    g_autofree char *difference = drv_definition_difference(source, target);

    return !difference || drv_hive_refuse(error, DRV_START_AFRESH, "the definitions differ in %s", difference);
}

static json_t *keys_of(const DrvThrift *table)
{
    g_autoptr(json_t) shape = drv_table_shape(table);

    return json_pack("{s:O*}", "partition keys", json_object_get(shape, "partition keys"));
}

typedef struct {
    DrvHiveJob *job;
    DrvTableKind kind;
    gint64 id;
    atomic_bool is_found;
} WriteSearch;

static gboolean search_partition(gpointer item, gpointer data, GError **error)
{
    WriteSearch *search = data;
    const char *location = ((const DrvPartitionPair *)item)->locations[DRV_TARGET];
    g_autofree char *path = NULL;

    if (!location || search->is_found)
        return TRUE;
    DrvStorage *storage = drv_hive_side_locate(&search->job->target, location, &path, error);
    g_autoptr(GPtrArray) subtrees = storage ? drv_subtrees_list(storage, path, search->kind, error) : NULL;
    for (guint i = 0; subtrees && i < subtrees->len; i++) {
        if (((const DrvSubtree *)subtrees->pdata[i])->acid.last > search->id)
            search->is_found = TRUE;
    }
    return subtrees != NULL;
}

static gboolean search_batch(const GPtrArray *pairs, gpointer search, GError **error)
{
    return drv_hive_in_parallel(((WriteSearch *)search)->job, pairs, search_partition, search, error);
}

gboolean drv_files_find_later_write(DrvHiveJob *job, const DrvPartitions *target, gint64 id, gboolean *is_found,
                                    GError **error)
{
    WriteSearch search = {job, drv_table_kind(target->table), id, FALSE};
    gboolean is_searched =
        drv_partition_pairs_each((DrvPartitions[]){{0}, *target}, NULL, search_batch, &search, error);

    *is_found = search.is_found;
    return is_searched;
}

gboolean drv_files_expect_no_own_ids(const DrvFilesRun *run, GError **error)
{
    const DrvValidIds *ids = &run->target_ids.writes;
    gboolean has_written =
        !run->job->dry_run && run->target_txns && drv_ids_size(ids->open) > drv_txns_count_writes(run->target_txns);

    if (!has_written && drv_ids_committed(ids, run->marker.cut + 1, G_MAXINT64) > 0 &&
        !drv_files_find_later_write(run->job, &run->partitions[DRV_TARGET], run->marker.cut, &has_written, error))
        return FALSE;
    return !has_written || drv_files_refuse_own_writes(error);
}

static gboolean is_copy_of_source(const DrvFilesRun *run)
{
    g_autofree char *origin = drv_table_origin(run->source, run->job->source_id);
    g_autofree char *label = g_strconcat(run->job->source.database, ".", run->names->source, NULL);
    gboolean has_its_name =
        run->names->former || g_strcmp0(drv_table_parameter(run->target, DRV_SOURCE_PARAMETER), label) == 0;

    return run->marker.source == drv_files_identity(run->source) ||
           (has_its_name && g_strcmp0(drv_table_parameter(run->target, DRV_ORIGIN_PARAMETER), origin) == 0);
}

/* A table that drover has not made must be one that was only defined. */
gboolean drv_files_guard_table(const DrvFilesRun *run, GError **error)
{
    const DrvValidIds *ids = &run->target_ids.writes;

    if (!run->target)
        return ids->high == 0 ||
               drv_hive_refuse(error, "create and drop a transactional table of that name there, which clears them",
                               "the target's metastore has write ids for this name, though no such table");
    if (drv_files_identity(run->source) == drv_files_identity(run->target) &&
        g_strcmp0(drv_table_location(run->source), drv_table_location(run->target)) == 0)
        return drv_hive_refuse(error, "use --as, or another --to", "the target's table is the source's itself");
    if (!drv_files_is_ours(run) && run->is_hidden)
        return drv_hive_refuse(error, "drop that table", "the target has an unfinished %s, but not its state",
                               run->hidden_name);
    if (!drv_files_is_ours(run))
        return expect_same(drv_table_shape(run->source), drv_table_shape(run->target), error) &&
               (ids->high == 0 || drv_files_refuse_own_writes(error));
    if (!is_copy_of_source(run))
        return drv_hive_refuse(error, DRV_START_AFRESH,
                               "the target is a copy of another table, or the source's was dropped and made anew");
    if (run->snapshot.writes.high < run->marker.source_cut && !run->job->deletes)
        return drv_hive_refuse(error, "--delete drops the copy, and migrates the table afresh",
                               "the source's table was dropped and made anew");
    if (!expect_same(keys_of(run->source), keys_of(run->target), error))
        return FALSE;
    return run->is_hidden || drv_files_expect_no_own_ids(run, error);
}

/* The plan removes whatever the source lacks, so all that is there must be drover's own. */
static gboolean guard_files(const DrvFilesRun *run, GError **error)
{
    const DrvMigrationMarker *marker = &run->marker;
    const DrvPlanSums *sums = &run->plan.sums;
    gboolean was_interrupted = drv_files_was_interrupted(run);
    guint64 all = sums->found + sums->stray;

    if (run->job->is_metadata_only)
        return TRUE;
    if (run->slots)
        return drv_files_expect_adoptable(run, error);
    if (!run->target)
        return was_interrupted || all == marker->files || drv_files_expect_adoptable(run, error);
    if (!drv_files_is_ours(run) || drv_kind_is_transactional(run->kind))
        return drv_files_expect_adoptable(run, error);
    if (run->is_hidden || all == marker->files || all - sums->found_adopted == marker->files)
        return TRUE;
    /* Someone else has brought it up to date. */
    if (sums->foreign == 0 && drv_table_plan_count(run->plan.steps, DRV_OP_COPY, DRV_OP_COPY) == 0)
        return TRUE;
    /* An interrupted run has taken its one visible step, or has not yet added the partitions that it was filling. */
    return (was_interrupted && (all == marker->next_files || sums->found == marker->partition_files)) ||
           drv_files_refuse_own_writes(error);
}

gboolean drv_files_is_as_left(const DrvFilesRun *run)
{
    const DrvMigrationMarker *marker = &run->marker;
    guint64 present = drv_definition_hash(drv_table_describe_copy(run->target));

    if (marker->definition)
        return present == marker->definition || (!marker->is_settled && present == marker->next_definition);
    /* A marker of version 1 has only the shape. ALTER TABLE sets this parameter, and drover never does. */
    return drv_definition_hash(drv_table_shape(run->target)) == marker->shape &&
           !drv_table_parameter(run->target, "last_modified_time");
}

static gboolean guard_definitions(const DrvFilesRun *run, GError **error)
{
    const DrvFilesPlan *plan = &run->plan;

    if (!run->target || run->is_hidden)
        return TRUE;
    if (!drv_files_is_ours(run))
        return !plan->redefines_partitions ||
               drv_hive_refuse(error, DRV_START_AFRESH, "the target has partitions of its own, and is left as it is");
    g_autofree char *difference =
        drv_definition_difference(drv_table_describe_copy(run->wanted), drv_table_describe_copy(run->target));
    if (difference && !drv_files_is_as_left(run))
        return drv_files_refuse_altered(difference, error);
    gboolean has_altered_partitions = run->marker.partitions && run->marker.partitions != plan->found_partitions;
    /* A partition added on the target looks like one that the source has dropped, which a later --delete would drop. */
    if (has_altered_partitions && (drv_files_count_partition_steps(run) > 0 || plan->retained > 0))
        return drv_files_refuse_altered("their partitions", error);
    return TRUE;
}

gboolean drv_files_guard_plan(const DrvFilesRun *run, GError **error)
{
    return guard_files(run, error) && guard_definitions(run, error);
}

static guint64 fingerprint_members(const char *path, const GPtrArray *subtrees)
{
    guint64 sum = 0;

    for (guint i = 0; i < subtrees->len; i++) {
        const GPtrArray *members = ((const DrvSubtree *)subtrees->pdata[i])->members;
        for (guint j = 0; j < members->len; j++) {
            const DrvMember *member = members->pdata[j];
            sum += member->entry->type == DRV_ENTRY_FILE ? drv_file_fingerprint(path, member->name, member->entry) : 0;
        }
    }
    return sum;
}

/* Version 1 summed the subtrees of each partition, all of which lay under their names. */
gboolean drv_files_upgrade_marker(DrvFilesRun *run, GError **error)
{
    DrvMigrationMarker *marker = &run->marker;
    GHashTable *registered = run->partitions[DRV_TARGET].names;
    guint64 before = 0, now = 0;

    if (!marker->is_version_1 || drv_kind_is_transactional(run->kind))
        return TRUE;
    g_autoptr(GPtrArray) names = drv_partitions_discover(run->dir.storage, run->dir.path, run->source, error);
    if (!names)
        return FALSE;
    if (drv_table_key_count(run->source) == 0)
        g_ptr_array_add(names, g_strdup(""));
    for (guint i = 0; i < names->len; i++) {
        if (registered && !g_hash_table_contains(registered, names->pdata[i]))
            continue;
        g_autofree char *path = drv_path_join(run->dir.path, names->pdata[i]);
        g_autoptr(GPtrArray) subtrees =
            drv_subtrees_read(run->dir.storage, path, run->kind, NULL, DRV_NAMES_AS_THEY_ARE, error);
        if (!subtrees)
            return FALSE;
        before += drv_files_subtrees_fingerprint(names->pdata[i], subtrees);
        now += fingerprint_members(names->pdata[i], subtrees);
    }
    if (before == marker->files || before == marker->next_files)
        marker->files = marker->next_files = marker->partition_files = now;
    return TRUE;
}
