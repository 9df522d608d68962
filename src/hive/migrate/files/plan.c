/* What the plans for both kinds of table share. */
#include "hive/migrate/files/private.h"

#include "base/path.h"
#include "hive/migrate/statistics.h"
#include "hive/model/filesystem.h"

#include <inttypes.h>

guint64 drv_files_subtrees_fingerprint(const char *path, const GPtrArray *subtrees)
{
    guint64 sum = 0;

    for (guint i = 0; i < subtrees->len; i++)
        sum += drv_hive_hash("%" G_GUINT64_FORMAT " %s", ((DrvSubtree *)subtrees->pdata[i])->fingerprint, path);
    return sum;
}

char *drv_dir_plan_path(const DrvDirPlan *self, const char *name)
{
    const DrvFilesRun *run = self->run;
    gboolean has_mapped = run->layout.mapped && g_hash_table_size(run->layout.mapped) > 0;
    g_autofree char *location = has_mapped ? drv_layout_location(&run->layout, self->path) : NULL;
    g_autofree char *directory = location ? drv_url_path(location) : drv_path_join(run->dir.path, self->path);

    return drv_path_join(directory, name);
}

void drv_dir_plan_add_step(const DrvDirPlan *self, DrvTableStep step, const char *name, const DrvAccessLimit *limit)
{
    g_autofree char *path = drv_dir_plan_path(self, name), *text = drv_limit_format(limit);

    step.path = path;
    step.limit = text;
    drv_table_plan_add(self->run->plan.steps, step, "%s%s", self->run->dir.storage->url, path);
}

static gboolean stage_member(DrvDirPlan *self, const DrvSubtree *subtree, guint index, const char *key,
                             DrvThrift *limits, GError **error)
{
    DrvFilesRun *run = self->run;
    const DrvMember *member = subtree->members->pdata[index],
                    *next = index + 1 < subtree->members->len ? subtree->members->pdata[index + 1] : NULL;
    const DrvEntry *entry = member->entry;
    g_autoptr(DrvAccessLimit) limit = NULL;
    g_autofree char *relative = drv_path_join(self->path, member->name), *staged = drv_path_join(key, member->name);

    if (!drv_limit_read(entry, &limit, error) || !drv_date_check_file(&run->dates, entry, relative, error))
        return FALSE;
    g_autofree char *text = drv_limit_format(limit);
    drv_thrift_add(limits, drv_thrift_new_text(member->name));
    drv_thrift_add(limits, drv_thrift_new_text(text ?: ""));
    if (entry->type == DRV_ENTRY_FILE) {
        drv_table_plan_add(run->plan.steps,
                           (DrvTableStep){DRV_OP_COPY, .path = staged, .source = entry->path, .storage = entry->storage,
                                          .number = entry->size},
                           "%s%s", entry->storage->url, entry->path);
        self->sums.bytes += entry->size;
        g_autofree char *whole = drv_path_join(run->stage, staged);
        if (run->dir.is_object_store)
            drv_table_plan_add(run->plan.steps,
                               (DrvTableStep){DRV_OP_PLACE, .path = relative, .source = whole,
                                              .storage = run->dir.storage, .number = entry->size},
                               "%s%s to %s/%s", run->dir.storage->url, whole, run->dir.path, relative);
    } else if (!next || !drv_path_below(member->name, next->name)) {
        /* Files bring their directories with them. An empty base matters too: it is what a TRUNCATE leaves. */
        drv_table_plan_add(run->plan.steps, (DrvTableStep){DRV_OP_STAGE_EMPTY, .path = staged}, NULL);
        if (run->dir.is_object_store)
            drv_dir_plan_add_step(self, (DrvTableStep){.op = DRV_OP_MKDIR}, member->name, NULL);
    }
    return TRUE;
}

/* The subtree's directory in the stage is named after its contents, so a rerun can use what is there. */
gboolean drv_dir_plan_add(DrvDirPlan *self, const DrvSubtree *subtree, gboolean replaces, GError **error)
{
    const DrvFilesRun *run = self->run;
    const char *name = drv_subtree_name(subtree);
    g_autoptr(DrvThrift) limits = drv_thrift_new_list(DRV_THRIFT_STRING);
    g_autofree char *digest = drv_hive_hex(drv_hive_hash("%" G_GUINT64_FORMAT " %s", subtree->fingerprint, self->path));
    g_autofree char *key = g_strdup_printf("%.1s/%s", digest, digest);
    g_autofree char *staged = g_strjoin("/", run->stage, key, name, NULL), *path = drv_dir_plan_path(self, name);

    for (guint i = 0; i < subtree->members->len; i++) {
        if (!stage_member(self, subtree, i, key, limits, error))
            return FALSE;
    }
    drv_table_plan_add(run->plan.steps,
                       (DrvTableStep){DRV_OP_CHECK_STAGED, .path = staged,
                                      .number = drv_files_subtree_mark(run, subtree), .value = limits},
                       NULL);
    if (replaces)
        drv_dir_plan_add_step(self, (DrvTableStep){.op = DRV_OP_CLEAR}, name, NULL);
    if (!run->dir.is_object_store)
        drv_table_plan_add(run->plan.steps, (DrvTableStep){DRV_OP_MOVE, .path = path, .source = staged}, "%s%s to %s",
                           run->dir.storage->url, staged, path);
    self->adds = TRUE;
    return TRUE;
}

void drv_dir_plan_remove(DrvDirPlan *self, const char *name)
{
    drv_dir_plan_add_step(self, (DrvTableStep){.op = DRV_OP_REMOVE}, name, NULL);
    self->removes = TRUE;
}

void drv_dir_plan_create(DrvDirPlan *self, const DrvAccessLimit *limit, gboolean replaces_file)
{
    guint depth = *self->path != '\0';

    for (const char *next = self->path; *next; next++)
        depth += *next == '/';
    if (replaces_file)
        drv_dir_plan_add_step(self, (DrvTableStep){.op = DRV_OP_CLEAR}, "", NULL);
    drv_dir_plan_add_step(self, (DrvTableStep){DRV_OP_MKDIR, .depth = depth}, "", limit);
}

gboolean drv_dir_plan_restrict(DrvDirPlan *self, const char *name, const DrvEntry *target, const DrvAccessLimit *limit,
                               GError **error)
{
    gboolean exceeds = FALSE;

    if (self->run->job->is_metadata_only)
        return TRUE;

    if (!drv_ownership_exceeds(self->run->dir.owner, target, limit, &exceeds, error))
        return FALSE;
    if (exceeds)
        drv_dir_plan_add_step(self, (DrvTableStep){.op = DRV_OP_RESTRICT}, name, limit);
    return TRUE;
}

gboolean drv_dir_plan_restrict_as(DrvDirPlan *self, const char *name, const DrvEntry *target, const DrvEntry *source,
                                  GError **error)
{
    g_autoptr(DrvAccessLimit) limit = NULL;

    return drv_limit_read(source, &limit, error) && drv_dir_plan_restrict(self, name, target, limit, error);
}

void drv_dir_plan_finish(const DrvDirPlan *self)
{
    DrvFilesPlan *plan = &self->run->plan;

    DRV_GUARD(&plan->mutex);
    plan->sums.visible_steps += self->sums.visible_steps;
    plan->sums.adds_visibly |= self->sums.adds_visibly;
    plan->sums.skips_history |= self->sums.skips_history;
    plan->sums.found += self->sums.found;
    plan->sums.stray += self->sums.stray;
    plan->sums.next += self->sums.next;
    plan->sums.bytes += self->sums.bytes;
    plan->sums.adopted += self->sums.adopted;
    plan->sums.foreign += self->sums.foreign;
    plan->sums.found_adopted += self->sums.found_adopted;
}

static gboolean is_at(const DrvPartitionPair *pair, const char *location)
{
    g_autofree char *present = drv_url_normalize(pair->locations[DRV_TARGET]), *wanted = drv_url_normalize(location);

    return g_str_equal(present, wanted);
}

gboolean drv_files_plan_partition(DrvFilesRun *run, const DrvPartitionPair *pair, const char *location,
                                  gboolean has_new_files)
{
    const DrvThrift *source = pair->records[DRV_SOURCE], *target = pair->records[DRV_TARGET];
    g_autofree char *difference =
        source && target ? drv_definition_difference(drv_partition_describe(source), drv_partition_describe(target))
                         : NULL;
    gboolean is_visible = target && (!source || difference || !is_at(pair, location));
    DrvTablePlan *steps = run->plan.steps;

    if (target && !source)
        drv_table_plan_add(steps, (DrvTableStep){DRV_OP_DROP_PARTITION, .value = drv_partition_values(target)},
                           "drop_partition %s", pair->name);
    else if (source && !target)
        drv_table_plan_add(steps, (DrvTableStep){DRV_OP_ADD_PARTITION, .source = location, .value = source},
                           "add_partitions %s", pair->name);
    else if (is_visible || (has_new_files && drv_partition_has_statistics(target)))
        drv_table_plan_add(steps,
                           (DrvTableStep){DRV_OP_ALTER_PARTITION, .source = location, .value = source,
                                          .limit = drv_unit_record_of(pair, NULL)},
                           "alter_partitions %s", pair->name);
    DRV_GUARD(&run->plan.mutex);
    run->plan.redefines_partitions |= is_visible;
    return is_visible;
}

guint64 drv_files_partition_fingerprint(const DrvPartitionPair *pair)
{
    if (!pair->records[DRV_TARGET])
        return 0;
    return drv_hive_hash("%" G_GUINT64_FORMAT " %s %s",
                         drv_definition_hash(drv_partition_describe(pair->records[DRV_TARGET])), pair->name,
                         pair->locations[DRV_TARGET]);
}

gboolean drv_files_note_pair(DrvFilesRun *run, const DrvPartitionPair *pair)
{
    run->plan.found_partitions += drv_files_partition_fingerprint(pair);
    if (!drv_pair_is_selected(run->job, pair)) {
        run->plan.retained += !pair->locations[DRV_SOURCE] && drv_selections_match(run->job->selections, pair->name);
        return FALSE;
    }
    run->plan.statistics += drv_statistics_fingerprint(pair->name, drv_partition_parameters(pair->records[DRV_SOURCE]));
    return TRUE;
}

gboolean drv_files_plan(DrvFilesRun *run, GError **error)
{
    g_clear_pointer(&run->plan.steps, drv_table_plan_free);
    run->plan = (DrvFilesPlan){.found_partitions = DRV_NO_PARTITIONS,
                               .statistics = drv_statistics_fingerprint("", drv_table_parameters(run->source))};
    run->plan.steps = drv_table_plan_new(run->job, drv_files_ops, DRV_FILES_OPS, drv_partitions_batch(run->source));
    if (drv_kind_is_transactional(run->kind))
        return drv_files_plan_transactional(run, error);
    return (run->layout.is_switched ? drv_files_plan_switch : drv_files_plan_tree)(run, error);
}

guint64 drv_files_count_partition_steps(const DrvFilesRun *run)
{
    return drv_table_plan_count(run->plan.steps, DRV_OP_ALTER_PARTITION, DRV_OP_ALTER_PARTITION) +
           drv_table_plan_count(run->plan.steps, DRV_OP_ADD_PARTITION, DRV_OP_ADD_PARTITION) +
           drv_table_plan_count(run->plan.steps, DRV_OP_DROP_PARTITION, DRV_OP_DROP_PARTITION);
}

/* No batch of Glue's is atomic. */
gboolean drv_files_is_one_step(const DrvFilesRun *run, guint op)
{
    if (drv_metastore_is_glue(run->job->target.metastore))
        return drv_table_plan_count(run->plan.steps, op, op) <= 1;
    return drv_table_plan_is_one_batch(run->plan.steps, op);
}

/* With one step that readers can see, a kill leaves them the old state or the new one. With more it would not. */
static gboolean must_hide(const DrvFilesRun *run)
{
    gint64 commits = drv_files_cut(run) - drv_files_visible_id(run);
    guint64 steps = run->plan.sums.visible_steps + (commits > 0);

    /* On an object store, not even one directory comes or goes in one step. */
    if (run->names->former || (run->dir.is_object_store && !run->slots && run->plan.sums.visible_steps > 0))
        return TRUE;
    if (run->plan.sums.adds_visibly)
        steps += drv_files_is_one_step(run, DRV_OP_ADD_PARTITION) ? 1 : 2;
    steps += drv_definition_hash(drv_table_shape(run->source)) != drv_definition_hash(drv_table_shape(run->target));
    return steps > 1 || commits > DRV_WRITE_ID_BATCH || (commits > 1 && run->plan.sums.skips_history);
}

void drv_files_plan_table(DrvFilesRun *run)
{
    static const guint always[] = {DRV_OP_START_STAGING, DRV_OP_END_STAGING, DRV_OP_BEGIN, DRV_OP_RECORD_IDS,
                                   DRV_OP_COMMIT};
    DrvTablePlan *steps = run->plan.steps;
    gboolean hides = !run->target || run->is_hidden || must_hide(run);
    const char *database = run->job->target.database, *final = run->names->target,
               *name = hides ? run->hidden_name : final;
    gint64 high = run->target_ids.writes.high, cut = drv_files_cut(run);
    g_autofree char *location = drv_url_without_secret(drv_table_location(run->wanted));
    const DrvTableStep define = {DRV_OP_DEFINE, .number = hides}, allocate = {.op = DRV_OP_ALLOCATE};

    for (gsize i = 0; i < G_N_ELEMENTS(always); i++)
        drv_table_plan_add(steps, (DrvTableStep){.op = always[i]}, NULL);
    if (drv_kind_is_transactional(run->kind) && run->target && !run->is_hidden)
        drv_table_plan_add(steps, (DrvTableStep){.op = DRV_OP_LOCK}, "lock %s.%s exclusively", database,
                           drv_files_current_name(run));
    if (run->target)
        drv_table_plan_add(steps, define, "alter_table %s.%s, as %s", database, drv_files_current_name(run), name);
    else
        drv_table_plan_add(steps, define, "create_table %s.%s at %s", database, name, location);
    if (high != cut && high == 0 && hides)
        drv_table_plan_add(steps, allocate, "repl_tbl_writeid_state %s.%s:%" PRId64, database, name, cut);
    else if (high != cut)
        drv_table_plan_add(steps, allocate, "allocate_table_write_ids %" PRId64 " to %" PRId64, high + 1, cut);
    if (hides) {
        drv_table_plan_add(steps, (DrvTableStep){.op = DRV_OP_CONSTRAINTS}, NULL);
        drv_table_plan_add(steps, (DrvTableStep){.op = DRV_OP_REVEAL}, "alter_table %s.%s, as %s", database, name,
                           final);
    }
    guint64 partitions = run->job->selections ? run->marker.partitions : run->plan.found_partitions;
    drv_table_plan_add(steps, (DrvTableStep){DRV_OP_SETTLE, .number = partitions}, NULL);
}
