/* The plan for a transactional table: in each partition, the subtrees that a reader of the source's snapshot uses. */
#include "hive/migrate/files/private.h"

#include "base/path.h"

/* Whether a reader of the target could see other rows as soon as this subtree is there. */
static gboolean shows_at_once(const DrvFilesRun *run, const DrvAcidName *acid)
{
    if (acid->kind == DRV_ACID_BASE) /* an old one holds what is visible already, unless something stayed behind */
        return acid->last <= drv_files_visible_id(run) && (run->marker.has_gaps || acid->last > run->marker.source_cut);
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

static gboolean fail_unregistrable(const DrvDirPlan *plan, const DrvSubtree *source, const DrvSubtree *target,
                                   GError **error)
{
    g_autofree char *path = drv_dir_plan_path(plan, drv_subtree_name(source ?: target));
    g_autofree char *url = drv_storage_url(plan->run->dir.storage, path);

    return drv_files_fail_unregistrable(url, source ? source->entry : NULL, target ? target->entry : NULL, error);
}

typedef struct {
    DrvDirPlan *plan;
    const DrvEntry *source;
    gboolean is_unknown;   /* to drover, so that whatever is in it is someone else's */
    GHashTable *unmatched; /* the target's subtrees, by name */
} Directory;

/* A copy by hand still has the _v of the source's compaction. */
static gboolean adopt_renamed(const Directory *self, const DrvSubtree *subtree, gboolean *is_adopted, GError **error)
{
    DrvDirPlan *plan = self->plan;
    const DrvFilesRun *run = plan->run;
    const DrvSubtree *copy = g_hash_table_lookup(self->unmatched, subtree->entry->name);

    if (!copy || run->dir.is_object_store || run->job->is_metadata_only)
        return TRUE;
    if (!drv_dir_plan_adopt_subtree(plan, subtree, copy, is_adopted, error))
        return FALSE;
    if (!*is_adopted)
        return TRUE;
    g_autofree char *path = drv_dir_plan_path(plan, drv_subtree_name(subtree));
    drv_table_plan_add(run->plan.steps, (DrvTableStep){DRV_OP_MOVE, .path = path, .source = copy->entry->path},
                       "%s%s to %s", run->dir.storage->url, copy->entry->path, path);
    plan->sums.visible_steps += shows_at_once(run, &subtree->acid);
    g_hash_table_remove(self->unmatched, subtree->entry->name);
    return TRUE;
}

static gboolean plan_wanted(const Directory *self, const DrvSubtree *subtree, GError **error)
{
    DrvDirPlan *plan = self->plan;
    const DrvFilesRun *run = plan->run;
    const DrvSubtree *old = g_hash_table_lookup(self->unmatched, drv_subtree_name(subtree));
    /* Without mtimes, a table that the source has made anew could look the same. */
    gboolean may_be_other = run->marker.directory != run->directory || subtree->acid.last > run->marker.source_cut;
    gboolean is_doubtful = self->is_unknown || (run->dir.is_object_store && may_be_other);
    gboolean is_adopted = FALSE;

    g_hash_table_remove(self->unmatched, drv_subtree_name(subtree));
    if (old && !is_doubtful && drv_files_subtree_mark(run, old) == drv_files_subtree_mark(run, subtree))
        return plan_restrictions(plan, subtree, old, error);
    if (old ? !drv_dir_plan_adopt_subtree(plan, subtree, old, &is_adopted, error)
            : !adopt_renamed(self, subtree, &is_adopted, error))
        return FALSE;
    /* Its rows are new to the target's readers, if not to its store. */
    plan->adds |= is_adopted && subtree->acid.last > run->marker.source_cut;
    plan->sums.adds_visibly |= is_adopted && self->is_unknown && shows_at_once(run, &subtree->acid);
    if (is_adopted)
        return TRUE;
    if (run->job->is_metadata_only)
        return fail_unregistrable(plan, subtree, old, error);
    plan->sums.foreign += old && self->is_unknown;
    return plan_addition(plan, subtree, old != NULL, error);
}

/* A copy by hand has brought the source's obsolete and aborted directories too. */
static gboolean plan_unwanted(const Directory *self, const DrvSubtree *old, gint64 base, GError **error)
{
    DrvDirPlan *plan = self->plan;
    gboolean is_read = old->acid.last > base; /* what a base covers is not read any more */
    g_autoptr(GError) local = NULL;

    if (plan->run->job->is_metadata_only)
        return (!is_read && !old->acid.transaction) || fail_unregistrable(plan, NULL, old, error);
    if (self->is_unknown) {
        g_autofree char *path = self->source ? drv_path_join(self->source->path, old->entry->name) : NULL;
        g_autoptr(DrvEntry) original = path ? drv_storage_find(self->source->storage, path, &local) : NULL;
        plan->sums.foreign += !original;
    }
    drv_dir_plan_remove(plan, drv_subtree_name(old));
    plan->sums.visible_steps += is_read;
    return !local || drv_propagate(error, &local);
}

static gboolean plan_subtrees(Directory *self, const GPtrArray *wanted, const GPtrArray *present, GError **error)
{
    g_autoptr(GHashTable) unmatched = self->unmatched = g_hash_table_new(g_str_hash, g_str_equal);
    gint64 base = -1;

    for (guint i = 0; i < present->len; i++)
        g_hash_table_insert(unmatched, (gpointer)drv_subtree_name(present->pdata[i]), present->pdata[i]);
    for (guint i = 0; i < wanted->len; i++) {
        const DrvSubtree *subtree = wanted->pdata[i];
        if (!plan_wanted(self, subtree, error))
            return FALSE;
        base = subtree->acid.kind == DRV_ACID_BASE ? subtree->acid.last : base;
    }
    for (guint i = 0; i < present->len; i++) {
        const DrvSubtree *old = present->pdata[i];
        if (g_hash_table_contains(unmatched, drv_subtree_name(old)) && !plan_unwanted(self, old, base, error))
            return FALSE;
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

    if (run->dir.is_object_store || run->job->is_metadata_only)
        return TRUE;
    if (!drv_hive_find_directory(&run->job->target, url, &target, error))
        return FALSE;
    if (is_needed && (!target || drv_files_was_interrupted(run) || plan->sums.adopted > 0))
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

    Directory directory = {plan, .is_unknown = !pair->locations[DRV_TARGET] || !drv_files_is_ours(run)};

    directory.is_unknown &= !drv_files_was_interrupted(run);
    if (!pair->locations[DRV_SOURCE]) {
        plan->sums.foreign += directory.is_unknown ? present->len : 0;
        if (!run->job->is_metadata_only)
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
    directory.source = source;
    if (!wanted || !plan_subtrees(&directory, wanted, present, error) || !read_limit(run, pair, source, &limit, error))
        return FALSE;

    plan->sums.next = drv_files_subtrees_fingerprint(path, wanted);
    if (!plan_directory(plan, limit, plan->adds || is_new, error))
        return FALSE;
    gboolean is_visible = drv_files_plan_partition(
        run, pair, pair->records[DRV_TARGET] ? pair->locations[DRV_TARGET] : location, plan->adds || plan->removes);
    plan->sums.adds_visibly = is_new && (plan->sums.adds_visibly || plan->sums.visible_steps > 0);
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

    g_autoptr(GPtrArray) selected = g_ptr_array_new();

    for (guint i = 0; i < pairs->len; i++) {
        if (drv_files_note_pair(run, pairs->pdata[i]))
            g_ptr_array_add(selected, pairs->pdata[i]);
    }
    return drv_hive_in_parallel(run->job, selected, plan_pair, run, error);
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
    if (run->job->is_metadata_only || (run->target && !drv_files_was_interrupted(run)))
        return TRUE;
    return plan_leftovers(run, error);
}
