/* What the plans for both kinds of table share. */
#include "hive/migrate/files/private.h"

#include "base/path.h"
#include "hive/model/filesystem.h"

#include <inttypes.h>

guint64 drv_files_subtrees_fingerprint(const char *path, const GPtrArray *subtrees)
{
    guint64 sum = 0;

    for (guint i = 0; i < subtrees->len; i++)
        sum += drv_hive_hash("%" G_GUINT64_FORMAT " %s", ((DrvSubtree *)subtrees->pdata[i])->fingerprint, path);
    return sum;
}

static char *target_path(const DrvDirPlan *self, const char *name)
{
    g_autofree char *directory = drv_path_join(self->run->dir.path, self->path);

    return drv_path_join(directory, name);
}

/* A step that is printed as the URL of `name` in the directory. */
static void add_step(const DrvDirPlan *self, DrvTableStep step, const char *name, const DrvAccessLimit *limit)
{
    g_autofree char *path = target_path(self, name), *text = drv_limit_format(limit);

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
        drv_table_plan_add(
            run->plan.steps,
            (DrvTableStep){DRV_OP_COPY, .path = staged, .source = entry->path, .storage = entry->storage}, "%s%s",
            entry->storage->url, entry->path);
        self->sums.bytes += entry->size;
    } else if (!next || !drv_path_below(member->name, next->name)) {
        /* Files bring their directories with them. An empty base matters too: it is what a TRUNCATE leaves. */
        drv_table_plan_add(run->plan.steps, (DrvTableStep){DRV_OP_STAGE_EMPTY, .path = staged}, NULL);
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
    g_autofree char *staged = g_strjoin("/", run->stage, key, name, NULL), *path = target_path(self, name);

    for (guint i = 0; i < subtree->members->len; i++) {
        if (!stage_member(self, subtree, i, key, limits, error))
            return FALSE;
    }
    drv_table_plan_add(
        run->plan.steps,
        (DrvTableStep){DRV_OP_CHECK_STAGED, .path = staged, .number = subtree->fingerprint, .value = limits}, NULL);
    if (replaces)
        add_step(self, (DrvTableStep){.op = DRV_OP_CLEAR}, name, NULL);
    drv_table_plan_add(run->plan.steps, (DrvTableStep){DRV_OP_MOVE, .path = path, .source = staged}, "%s%s to %s",
                       run->dir.storage->url, staged, path);
    self->adds = TRUE;
    return TRUE;
}

void drv_dir_plan_remove(DrvDirPlan *self, const char *name)
{
    add_step(self, (DrvTableStep){.op = DRV_OP_REMOVE}, name, NULL);
    self->removes = TRUE;
}

void drv_dir_plan_create(DrvDirPlan *self, const DrvAccessLimit *limit, gboolean replaces_file)
{
    guint depth = *self->path != '\0';

    for (const char *next = self->path; *next; next++)
        depth += *next == '/';
    if (replaces_file)
        add_step(self, (DrvTableStep){.op = DRV_OP_CLEAR}, "", NULL);
    add_step(self, (DrvTableStep){DRV_OP_MKDIR, .depth = depth}, "", limit);
}

gboolean drv_dir_plan_restrict(DrvDirPlan *self, const char *name, const DrvEntry *target, const DrvAccessLimit *limit,
                               GError **error)
{
    gboolean exceeds = FALSE;

    if (!drv_ownership_exceeds(self->run->dir.owner, target, limit, &exceeds, error))
        return FALSE;
    if (exceeds)
        add_step(self, (DrvTableStep){.op = DRV_OP_RESTRICT}, name, limit);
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
        drv_table_plan_add(steps, (DrvTableStep){DRV_OP_ALTER_PARTITION, .source = location, .value = source},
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

gboolean drv_files_plan(DrvFilesRun *run, GError **error)
{
    g_clear_pointer(&run->plan.steps, drv_table_plan_free);
    run->plan = (DrvFilesPlan){.found_partitions = DRV_NO_PARTITIONS};
    run->plan.steps = drv_table_plan_new(run->job, drv_files_ops, DRV_FILES_OPS, drv_partitions_batch(run->source));
    return (drv_kind_is_transactional(run->kind) ? drv_files_plan_transactional : drv_files_plan_tree)(run, error);
}

guint64 drv_files_count_partition_steps(const DrvFilesRun *run)
{
    return drv_table_plan_count(run->plan.steps, DRV_OP_ALTER_PARTITION, DRV_OP_ALTER_PARTITION) +
           drv_table_plan_count(run->plan.steps, DRV_OP_ADD_PARTITION, DRV_OP_ADD_PARTITION) +
           drv_table_plan_count(run->plan.steps, DRV_OP_DROP_PARTITION, DRV_OP_DROP_PARTITION);
}

/* With one step that readers can see, a kill leaves them the old state or the new one. With more it would not. */
static gboolean must_hide(const DrvFilesRun *run)
{
    gint64 commits = run->snapshot.writes.high - drv_files_visible_id(run);
    guint64 steps = run->plan.sums.visible_steps + (commits > 0);

    if (run->plan.sums.adds_visibly)
        steps += drv_table_plan_is_one_batch(run->plan.steps, DRV_OP_ADD_PARTITION) ? 1 : 2;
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
    gint64 high = run->target_ids.writes.high, cut = run->snapshot.writes.high;
    g_autofree char *location = drv_url_without_secret(drv_table_location(run->wanted));
    const DrvTableStep define = {DRV_OP_DEFINE, .number = hides}, allocate = {.op = DRV_OP_ALLOCATE};

    for (gsize i = 0; i < G_N_ELEMENTS(always); i++)
        drv_table_plan_add(steps, (DrvTableStep){.op = always[i]}, NULL);
    if (drv_kind_is_transactional(run->kind) && run->target && !run->is_hidden)
        drv_table_plan_add(steps, (DrvTableStep){.op = DRV_OP_LOCK}, "lock %s.%s exclusively", database, final);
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
