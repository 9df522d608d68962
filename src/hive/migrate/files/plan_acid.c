/* The plan for a transactional table: in each partition, the subtrees that a reader of the source's snapshot uses. */
#include "hive/migrate/files/private.h"

#include "base/path.h"

/* Whether a reader of the target could see other rows as soon as this subtree is there. */
static gboolean shows_at_once(const DrvFilesRun *run, const DrvAcidName *acid)
{
    if (acid->kind == DRV_ACID_BASE) /* an old one holds what is visible already, unless something stayed behind */
        return acid->last <= drv_files_visible_id(run) && run->marker.has_gaps;
    return acid->kind == DRV_ACID_ORIGINAL || acid->first <= drv_files_visible_id(run);
}

static gboolean plan_addition(DrvDirPlan *plan, const DrvSubtree *subtree, gboolean replaces, GError **error)
{
    plan->sums.visible_steps += replaces ? 2 : shows_at_once(plan->run, &subtree->acid);
    plan->sums.skips_history |= subtree->acid.kind == DRV_ACID_BASE && drv_table_key_count(plan->run->source) > 0 &&
                                subtree->acid.last > drv_files_visible_id(plan->run) + 1;
    return drv_dir_plan_add(plan, subtree, replaces, error);
}

static gboolean plan_restrictions(DrvDirPlan *plan, const DrvSubtree *subtree, const DrvSubtree *copy, GError **error)
{
    for (guint i = 0; i < copy->members->len; i++) {
        const DrvMember *target = copy->members->pdata[i], *source = drv_subtree_member(subtree, target->name, i);
        if (source && !drv_dir_plan_restrict_as(plan, target->name, target->entry, source->entry, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean plan_subtrees(DrvDirPlan *plan, const GPtrArray *wanted, const GPtrArray *present, GError **error)
{
    g_autoptr(GHashTable) unmatched = g_hash_table_new(g_str_hash, g_str_equal);
    gint64 base = -1;

    for (guint i = 0; i < present->len; i++)
        g_hash_table_insert(unmatched, (gpointer)drv_subtree_name(present->pdata[i]), present->pdata[i]);
    for (guint i = 0; i < wanted->len; i++) {
        const DrvSubtree *subtree = wanted->pdata[i], *old = g_hash_table_lookup(unmatched, drv_subtree_name(subtree));
        gboolean is_there = old && old->fingerprint == subtree->fingerprint;
        if (is_there ? !plan_restrictions(plan, subtree, old, error)
                     : !plan_addition(plan, subtree, old != NULL, error))
            return FALSE;
        g_hash_table_remove(unmatched, drv_subtree_name(subtree));
        base = subtree->acid.kind == DRV_ACID_BASE ? subtree->acid.last : base;
    }
    for (guint i = 0; i < present->len; i++) {
        const DrvSubtree *old = present->pdata[i];
        if (g_hash_table_contains(unmatched, drv_subtree_name(old))) {
            drv_dir_plan_remove(plan, drv_subtree_name(old));
            plan->sums.visible_steps += old->acid.last > base; /* what a base covers is not read any more */
        }
    }
    return TRUE;
}

static GPtrArray *read_source(const DrvFilesRun *run, const DrvEntry *directory, GError **error)
{
    DrvNaming naming = run->job->target.is_hive_4 ? DRV_NAMES_FOR_HIVE_4 : DRV_NAMES_FOR_HIVE_3;

    if (!directory)
        return g_ptr_array_new();
    if (!drv_target_dir_expect_apart(&run->dir, directory->storage, directory->path, error))
        return NULL;
    g_autoptr(GPtrArray) subtrees =
        drv_subtrees_read(directory->storage, directory->path, run->kind, &run->snapshot, naming, error);
    for (guint i = 0; subtrees && i < subtrees->len; i++) {
        if (!drv_subtree_expect_whole(subtrees->pdata[i], &run->snapshot.writes, error))
            return NULL;
    }
    return g_steal_pointer(&subtrees);
}

static gboolean plan_directory(DrvDirPlan *plan, const DrvAccessLimit *limit, gboolean is_needed, GError **error)
{
    const DrvFilesRun *run = plan->run;
    g_autofree char *url = drv_path_join(run->dir.location, plan->path);
    g_autoptr(DrvEntry) target = NULL;

    if (!drv_hive_find_directory(&run->job->target, url, &target, error))
        return FALSE;
    if (is_needed && (!target || drv_files_was_interrupted(run)))
        drv_dir_plan_create(plan, limit, FALSE);
    return !target || drv_dir_plan_restrict(plan, "", target, limit, error);
}

/* A directory in the table's own is behind that one's rights on the target too. */
static gboolean read_limit(const DrvFilesRun *run, const DrvPartitionPair *pair, const DrvEntry *source,
                           DrvAccessLimit **limit, GError **error)
{
    g_autofree char *parent = drv_path_parent(pair->locations[DRV_SOURCE]);
    gboolean is_inside = g_strcmp0(parent, drv_table_location(run->source)) == 0;

    return !source || (is_inside ? drv_limit_read : drv_limit_read_through)(source, limit, error);
}

static gboolean plan_selected(DrvDirPlan *plan, const DrvPartitionPair *pair, const GPtrArray *present, GError **error)
{
    DrvFilesRun *run = plan->run;
    const char *path = plan->path;
    g_autofree char *location = drv_path_join(run->dir.location, path);
    g_autoptr(DrvEntry) source = NULL;
    g_autoptr(DrvAccessLimit) limit = NULL;
    gboolean is_new = pair->records[DRV_SOURCE] && !pair->records[DRV_TARGET];

    if (!pair->locations[DRV_SOURCE]) {
        drv_dir_plan_remove(plan, "");
        plan->sums.visible_steps = pair->locations[DRV_TARGET] != NULL;
        drv_files_plan_partition(run, pair, NULL, FALSE);
        return TRUE;
    }
    if (!drv_hive_find_directory(&run->job->source, pair->locations[DRV_SOURCE], &source, error))
        return FALSE;
    if (!source && (present->len > 0 || drv_partition_had_files(pair->records[DRV_SOURCE])))
        return drv_fail_missing_directory(pair->locations[DRV_SOURCE], error);
    g_autoptr(GPtrArray) wanted = read_source(run, source, error);
    if (!wanted || !plan_subtrees(plan, wanted, present, error) || !read_limit(run, pair, source, &limit, error))
        return FALSE;

    plan->sums.next = drv_files_subtrees_fingerprint(path, wanted);
    if (!plan_directory(plan, limit, plan->adds || is_new, error))
        return FALSE;
    gboolean is_visible = drv_files_plan_partition(
        run, pair, pair->records[DRV_TARGET] ? pair->locations[DRV_TARGET] : location, plan->adds || plan->removes);
    plan->sums.adds_visibly = is_new && plan->sums.visible_steps > 0;
    plan->sums.visible_steps = is_new ? 0 : plan->sums.visible_steps + is_visible;
    return TRUE;
}

/* A partition that the target has keeps its place, which for any of drover's making is under the table's. */
static char *find_place(const DrvFilesRun *run, const DrvPartitionPair *pair, GError **error)
{
    g_autofree char *path = NULL;

    if (!pair->records[DRV_TARGET])
        return g_strdup(pair->name);
    DrvStorage *storage = drv_hive_side_locate(&run->job->target, pair->locations[DRV_TARGET], &path, error);
    const char *below = storage == run->dir.storage ? drv_path_below(run->dir.path, path) : NULL;
    if (below && *below)
        return g_strdup(below);
    if (storage)
        drv_files_refuse_own_writes(error);
    return NULL;
}

static gboolean plan_pair(gpointer item, gpointer data, GError **error)
{
    const DrvPartitionPair *pair = item;
    DrvFilesRun *run = data;
    gboolean is_leftover = !pair->locations[DRV_SOURCE] && !pair->locations[DRV_TARGET];

    if (!is_leftover && !drv_selections_match(run->job->selections, pair->name))
        return TRUE;
    g_autofree char *place = find_place(run, pair, error);
    g_autofree char *path = place ? drv_path_join(run->dir.path, place) : NULL;
    g_autoptr(GPtrArray) present =
        path ? drv_subtrees_read(run->dir.storage, path, run->kind, NULL, DRV_NAMES_AS_THEY_ARE, error) : NULL;
    if (!present)
        return FALSE;
    DrvDirPlan plan = {.run = run, .path = place};
    *(pair->locations[DRV_TARGET] ? &plan.sums.found : &plan.sums.stray) =
        drv_files_subtrees_fingerprint(place, present);
    if (!plan_selected(&plan, pair, present, error))
        return FALSE;
    drv_dir_plan_finish(&plan);
    return TRUE;
}

static gboolean plan_batch(const GPtrArray *pairs, gpointer data, GError **error)
{
    DrvFilesRun *run = data;

    for (guint i = 0; i < pairs->len; i++)
        run->plan.found_partitions += drv_files_partition_fingerprint(pairs->pdata[i]);
    return drv_hive_in_parallel(run->job, pairs, plan_pair, run, error);
}

/* Directories that an interrupted run, or a dropped table, has left of partitions that are not to be. Their rows would
 * come back if such a partition were added later. */
static gboolean plan_leftovers(DrvFilesRun *run, GError **error)
{
    g_autoptr(GPtrArray) names = drv_partitions_discover(run->dir.storage, run->dir.path, run->source, error);
    GHashTable *source = run->partitions[DRV_SOURCE].names, *target = run->partitions[DRV_TARGET].names;

    for (guint i = 0; names && i < names->len; i++) {
        const char *name = names->pdata[i];
        gboolean is_wanted = g_hash_table_contains(source, name) && drv_selections_match(run->job->selections, name);
        if (!is_wanted && !(target && g_hash_table_contains(target, name)) &&
            !plan_pair(&(DrvPartitionPair){.name = name}, run, error))
            return FALSE;
    }
    return names != NULL;
}

gboolean drv_files_plan_transactional(DrvFilesRun *run, GError **error)
{
    if (drv_table_key_count(run->source) > 0 &&
        !plan_directory(&(DrvDirPlan){.run = run, .path = ""}, run->limit, FALSE, error))
        return FALSE;
    if (!drv_partition_pairs_each(run->partitions, NULL, plan_batch, run, error))
        return FALSE;
    return (run->target && !drv_files_was_interrupted(run)) || plan_leftovers(run, error);
}
