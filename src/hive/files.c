#include "hive/files_private.h"

#include "base/path.h"
#include "hive/constraint.h"

#include <inttypes.h>

#define MAX_ADVANCE 100000 /* write ids; beyond this the table is copied anew */
#define LOCK_BATCH 500
#define START_AFRESH "drop the table on the target to migrate it afresh, or use --as with another name"

static void clear_run(DrvFilesRun *run)
{
    g_clear_pointer(&run->source_hold, drv_hold_free);
    g_clear_pointer(&run->target_hold, drv_hold_free);
    g_clear_pointer(&run->plan.changes, drv_spool_free);
    drv_site_clear(&run->site);
    drv_partitions_clear(&run->partitions[DRV_SOURCE]);
    drv_partitions_clear(&run->partitions[DRV_TARGET]);
    drv_hive_snapshot_clear(&run->snapshot);
    drv_hive_snapshot_clear(&run->target_ids);
    drv_thrift_free(run->source);
    drv_thrift_free(run->target);
    drv_thrift_free(run->wanted);
    g_free(run->hidden_name);
    g_free(run->stage);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvFilesRun, clear_run)

gboolean drv_files_refuse_own_writes(GError **error)
{
    return drv_hive_refuse(error, START_AFRESH, "the target has writes of its own, and is left as it is");
}

guint64 drv_files_shape_print(const DrvThrift *table)
{
    g_autoptr(json_t) shape = drv_table_shape(table);
    g_autofree char *text = json_dumps(shape, JSON_COMPACT | JSON_SORT_KEYS);

    return drv_hive_hash("%s", text);
}

static guint64 identity_of(const DrvThrift *table)
{
    return drv_hive_hash("%s.%s %" PRId64 " %" PRId64, drv_thrift_get_text(table, DRV_TABLE_DATABASE),
                         drv_thrift_get_text(table, DRV_TABLE_NAME), drv_thrift_get_number(table, DRV_TABLE_CREATED),
                         drv_thrift_get_number(table, DRV_TABLE_ID));
}

static gboolean read_source(DrvFilesRun *run, GError **error)
{
    drv_thrift_free(run->source);
    run->source = drv_metastore_table(run->job->source.metastore, run->job->source.database, run->names->source, error);
    return run->source != NULL;
}

static gboolean find_target(DrvFilesRun *run, GError **error)
{
    const DrvHiveSide *side = &run->job->target;
    g_autoptr(DrvThrift) visible = NULL, hidden = NULL;

    if (!drv_metastore_find_table(side->metastore, side->database, run->names->target, &visible, error) ||
        !drv_metastore_find_table(side->metastore, side->database, run->hidden_name, &hidden, error))
        return FALSE;
    if (visible && hidden)
        return drv_hive_refuse(error, "drop one of the two", "the target has both %s and an unfinished %s",
                               run->names->target, run->hidden_name);
    drv_thrift_free(run->target);
    run->is_hidden = hidden != NULL;
    run->target = hidden ? g_steal_pointer(&hidden) : g_steal_pointer(&visible);
    return !run->target || drv_table_kind(run->target) == run->kind ||
           drv_hive_refuse(error, START_AFRESH, "it is a %s on the source, but a %s on the target",
                           drv_kind_name(run->kind), drv_kind_name(drv_table_kind(run->target)));
}

static char *target_location(const DrvFilesRun *run, const DrvThrift *placed)
{
    const char *location = drv_table_location(run->target ?: placed) ?: "";

    return g_strndup(location, strlen(location) -
                                   (g_str_has_suffix(location, DRV_HIDDEN_LOCATION) ? strlen(DRV_HIDDEN_LOCATION) : 0));
}

static gboolean open_target(DrvFilesRun *run, const DrvWarehouse *warehouse, GError **error)
{
    g_autoptr(DrvThrift) placed =
        drv_warehouse_place(warehouse, run->source, run->job->target.database, run->names->target);

    if (!drv_warehouse_expect_room(warehouse, run->source, error) || !find_target(run, error))
        return FALSE;
    g_autofree char *location = target_location(run, placed);
    if (!drv_site_open(&run->site, run->job, location, run->target != NULL, error) || !find_target(run, error))
        return FALSE;
    g_autofree char *locked = target_location(run, placed);
    if (!g_str_equal(location, locked))
        return drv_hive_refuse(error, "run the command again", "the table has just changed on the target");
    run->stage = drv_site_own_path(&run->site, "stage/files");
    return drv_migration_load(&run->marker, run->site.folder, error);
}

static DrvHold *open_hold(const DrvFilesRun *run, const DrvHiveSide *side, GError **error)
{
    g_autofree char *tag = g_strconcat(side == &run->job->source ? "source-" : "target-", run->site.tag, NULL);
    g_autoptr(DrvHold) hold = drv_hold_new(side->metastore, tag, error);

    return hold && (run->job->dry_run || drv_hold_inherit(hold, error)) ? g_steal_pointer(&hold) : NULL;
}

/* Hive 3's cleaner waits only for locks on the very partition that it cleans. */
static gboolean lock_partitions(DrvFilesRun *run, GError **error)
{
    GHashTable *names = run->partitions[DRV_SOURCE].names;
    g_autoptr(DrvThrift) batch = drv_thrift_new_list(DRV_THRIFT_STRING);
    guint left = g_hash_table_size(names);
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, names);
    for (gpointer name = NULL, spelling = NULL; g_hash_table_iter_next(&iterator, &name, &spelling);) {
        if (*(char *)name && drv_selections_match(run->job->selections, name))
            drv_thrift_add(batch, drv_thrift_new_text(spelling));
        if ((--left > 0 && drv_thrift_count(batch) < LOCK_BATCH) || drv_thrift_count(batch) == 0)
            continue;
        if (!drv_hold_lock(run->source_hold, DRV_HOLD_SHARED, run->job->source.database, run->names->source, batch,
                           run->job->lock_wait, error))
            return FALSE;
        g_ptr_array_set_size(batch->items, 0);
    }
    return TRUE;
}

/* The partitions are listed after the snapshot, since a write adds its partitions before it commits. */
static gboolean hold_source(DrvFilesRun *run, GError **error)
{
    DrvHiveSide *side = &run->job->source;
    const char *name = run->names->source;
    const DrvIds *writes = &run->snapshot.writes;
    gboolean locks = drv_hive_step(run->job, "call", "lock %s.%s for reading, on the source", side->database, name);

    if (!drv_hive_side_probe(side, error) || !(run->source_hold = open_hold(run, side, error)))
        return FALSE;
    if (locks &&
        !(drv_hold_lock(run->source_hold, DRV_HOLD_SHARED, side->database, name, NULL, run->job->lock_wait, error) &&
          read_source(run, error)))
        return FALSE;
    if (!drv_hive_snapshot_take(&run->snapshot, side->metastore, side->database, name, error))
        return FALSE;
    gint64 lowest_open = writes->open ? g_array_index(writes->open, gint64, 0) : writes->high + 1;
    return (!locks || drv_hold_pin(run->source_hold, side->database, name, lowest_open, error)) &&
           drv_partitions_load(&run->partitions[DRV_SOURCE], side->metastore, run->source, error) &&
           (!locks || side->is_modern || lock_partitions(run, error));
}

static gboolean read_both(DrvFilesRun *run, GError **error)
{
    DrvHiveSide *source = &run->job->source, *target = &run->job->target;

    if (!drv_kind_is_transactional(run->kind)) {
        if (!drv_partitions_load(&run->partitions[DRV_SOURCE], source->metastore, run->source, error))
            return FALSE;
    } else if (!hold_source(run, error) || !(run->target_hold = open_hold(run, target, error)) ||
               !drv_hive_snapshot_take(&run->target_ids, target->metastore, target->database,
                                       drv_files_current_name(run), error)) {
        return FALSE;
    }
    if (drv_table_kind(run->source) != run->kind)
        return drv_hive_refuse(error, "run the command again", "the table has just changed on the source");
    return (!run->target || drv_partitions_load(&run->partitions[DRV_TARGET], target->metastore, run->target, error)) &&
           drv_selections_check(run->job->selections, run->partitions, error);
}

static gboolean is_ours(const DrvFilesRun *run)
{
    g_autofree char *id = drv_hive_hex(run->marker.id);

    return run->marker.id && g_strcmp0(drv_table_parameter(run->target, DRV_MIGRATION_PARAMETER), id) == 0;
}

static gboolean expect_same(json_t *source, json_t *target, GError **error)
{
    g_autofree char *difference = drv_definition_difference(source, target);

    return !difference || drv_hive_refuse(error, START_AFRESH, "the definitions differ in %s", difference);
}

static json_t *keys_of(const DrvThrift *table)
{
    g_autoptr(json_t) shape = drv_table_shape(table);

    return json_pack("{s:O*}", "partition keys", json_object_get(shape, "partition keys"));
}

/* A table that drover has not made must be one that was only defined. */
static gboolean admit_definition(const DrvFilesRun *run, GError **error)
{
    const DrvIds *ids = &run->target_ids.writes;

    if (!run->target)
        return ids->high == 0 ||
               drv_hive_refuse(error, "create and drop a transactional table of that name there, which clears them",
                               "the target's metastore has write ids for this name, though no such table");
    if (!is_ours(run) && run->is_hidden)
        return drv_hive_refuse(error, "drop that table", "the target has an unfinished %s, but not its state",
                               run->hidden_name);
    if (!is_ours(run))
        return expect_same(drv_table_shape(run->source), drv_table_shape(run->target), error) &&
               (ids->high == 0 || drv_files_refuse_own_writes(error));
    if (run->marker.source != identity_of(run->source) || run->snapshot.writes.high < run->marker.cut)
        return drv_hive_refuse(error, START_AFRESH,
                               "the target is a copy of another table, or the source's was dropped and made anew");
    if (!expect_same(keys_of(run->source), keys_of(run->target), error))
        return FALSE;
    if (run->is_hidden)
        return TRUE;
    if (drv_ids_committed(ids, run->marker.cut + 1, G_MAXINT64) > 0 ||
        (!run->job->dry_run && run->target_hold && drv_ids_size(ids->open) > drv_hold_count_writes(run->target_hold)))
        return drv_files_refuse_own_writes(error);
    return drv_files_shape_print(run->target) == run->marker.shape ||
           expect_same(drv_table_shape(run->source), drv_table_shape(run->target), error);
}

static gboolean refuse_strange_files(const DrvFilesRun *run, GError **error)
{
    return drv_hive_refuse(error, "move them away; or if they are a copy made by hand, see drover hive repair",
                           "%s holds files that drover has not put there", run->site.location);
}

/* The plan removes whatever the source lacks, so all that is there must be drover's own. */
static gboolean admit_files(const DrvFilesRun *run, GError **error)
{
    const DrvMigration *marker = &run->marker;
    const DrvFilesPlan *plan = &run->plan;
    gboolean was_interrupted = marker->id && !marker->is_settled;

    if (!run->target)
        return plan->stray == 0 || was_interrupted || plan->stray == marker->files || refuse_strange_files(run, error);
    if (!is_ours(run))
        return (plan->found == 0 && plan->stray == 0) || refuse_strange_files(run, error);
    if (plan->stray != 0 && !was_interrupted)
        return refuse_strange_files(run, error);
    return run->is_hidden || drv_kind_is_transactional(run->kind) || plan->found == marker->files ||
           plan->found == marker->next_files || drv_files_refuse_own_writes(error);
}

/* An aborted write id is so for good. Only dropping the table clears it, on Hive 4 only with its files. */
static gboolean must_register_anew(const DrvFilesRun *run)
{
    const DrvIds *ids = &run->target_ids.writes;

    return ids->aborted || ids->high > run->snapshot.writes.high ||
           (ids->high > 0 && run->snapshot.writes.high - ids->high > MAX_ADVANCE);
}

static gboolean forget_target(DrvFilesRun *run, GError **error)
{
    const DrvHiveSide *side = &run->job->target;
    const char *name = drv_files_current_name(run);

    if (run->job->selections)
        return drv_hive_refuse(error, "run the command without --partition",
                               "the target's write ids cannot be continued, so all of it must be copied anew");
    drv_warn("the write ids of %s.%s cannot be continued, so it is copied anew; repeat any GRANT on it", side->database,
             run->names->target);
    run->marker.is_settled = FALSE;
    if (drv_hive_step(run->job, "call", "drop_table %s.%s", side->database, name) &&
        !(drv_hold_lock(run->target_hold, DRV_HOLD_EXCLUSIVE, side->database, name, NULL, run->job->lock_wait, error) &&
          drv_hive_snapshot_take(&run->target_ids, side->metastore, side->database, name, error) &&
          admit_definition(run, error) && drv_migration_save(&run->marker, run->site.lock, error) &&
          drv_metastore_drop_table(side->metastore, side->database, name, error) &&
          drv_hold_commit(run->target_hold, error)))
        return FALSE;
    drv_partitions_clear(&run->partitions[DRV_TARGET]);
    drv_hive_snapshot_clear(&run->target_ids);
    g_clear_pointer(&run->target, drv_thrift_free);
    run->is_hidden = FALSE;
    return drv_files_plan(run, error);
}

static gboolean decide_definition(DrvFilesRun *run, const DrvWarehouse *warehouse, GError **error)
{
    if (!is_ours(run) && !drv_random_bytes(&run->marker.id, sizeof run->marker.id, error))
        return FALSE;
    if (!is_ours(run))
        run->marker = (DrvMigration){
            .id = run->marker.id, .source = identity_of(run->source), .shape = drv_files_shape_print(run->source)};
    g_autofree char *id = drv_hive_hex(run->marker.id);
    run->wanted = drv_table_translate(run->source, run->job->target.database, run->names->target, run->site.location);
    if (!drv_table_is_external(run->wanted) && run->kind == DRV_TABLE_PLAIN &&
        (run->target ? drv_table_is_external(run->target) : warehouse->translates))
        drv_table_make_external(run->wanted, TRUE);
    drv_thrift_put(run->wanted, DRV_TABLE_PARAMETERS, DRV_MIGRATION_PARAMETER, id);
    /* A base made there would claim to cover the writes that are still to come. */
    if (run->snapshot.writes.open)
        drv_thrift_put(run->wanted, DRV_TABLE_PARAMETERS, "no_auto_compaction", "true");
    return TRUE;
}

static gboolean is_up_to_date(const DrvFilesRun *run)
{
    if (!run->target || !run->marker.is_settled || drv_spool_count(run->plan.changes) > 0 ||
        run->target_ids.writes.high != run->snapshot.writes.high)
        return FALSE;
    g_autofree char *difference =
        drv_definition_difference(drv_table_describe(run->wanted), drv_table_describe(run->target));
    return !difference && g_strcmp0(drv_table_parameter(run->wanted, "no_auto_compaction"),
                                    drv_table_parameter(run->target, "no_auto_compaction")) == 0;
}

static gboolean finish(DrvFilesRun *run, gboolean is_new, GError **error)
{
    g_autofree char *stage = drv_path_parent(run->stage);

    if (run->snapshot.writes.open)
        drv_warn("%s.%s has %u open writes, which stay behind; until a later run brings them, the target does not "
                 "compact it",
                 run->job->source.database, run->names->source, run->snapshot.writes.open->len);
    if (drv_table_parameter(run->source, "avro.schema.url"))
        drv_warn("the schema of %s stays at its avro.schema.url, which the target must reach", run->names->target);
    return (is_new || drv_constraints_mirror(run->job, run->names, DRV_CONSTRAINTS_OWN, error)) &&
           (run->job->dry_run || drv_site_remove(&run->site, run->job, stage, error));
}

gboolean drv_files_migrate(DrvHiveJob *job, const DrvWarehouse *warehouse, const DrvHiveNames *names,
                           gboolean *is_changed, GError **error)
{
    g_auto(DrvFilesRun) run = {
        .job = job, .names = names, .hidden_name = drv_hive_own_name(names->target, DRV_HIDDEN_PURPOSE)};

    if (!read_source(&run, error))
        return FALSE;
    run.kind = drv_table_kind(run.source);
    if (!open_target(&run, warehouse, error) || !read_both(&run, error) || !admit_definition(&run, error) ||
        !drv_files_plan(&run, error) || !admit_files(&run, error) ||
        (must_register_anew(&run) && !forget_target(&run, error)) || !decide_definition(&run, warehouse, error))
        return FALSE;
    gboolean is_new = !run.target;
    *is_changed = !is_up_to_date(&run);
    if (*is_changed && !drv_files_stage(&run, error))
        return FALSE;
    g_clear_pointer(&run.source_hold, drv_hold_free);
    return (!*is_changed || drv_files_publish(&run, error)) && finish(&run, is_new, error);
}
