/* The plan for a table that is not transactional: a mirror of its directories, and partitions that point into that. */
#include "hive/migrate/files/private.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hive/migrate/tree.h"
#include "hive/model/filesystem.h"
#include "hive/model/reference.h"

typedef struct {
    DrvFilesRun *run;
    DrvTablePlan *analyzed; /* steps that clear a partition's statistics, for if its files change */
    _Atomic guint64 listed; /* the fingerprint of the source's files */
    atomic_bool has_new_files;
} Planner;

static gboolean is_same_file(const DrvEntry *source, const DrvEntry *target)
{
    gboolean are_files = source && target && target->type == DRV_ENTRY_FILE;

    return are_files && source->size == target->size && source->mtime / DRV_NS_PER_MS == target->mtime / DRV_NS_PER_MS;
}

/* Before the first run, an equal mtime says nothing: DistCp keeps it whatever it copies. */
static gboolean try_adoption(DrvDirPlan *plan, const DrvDirectoryPair *directory, const DrvFilePair *file,
                             gboolean *is_adopted, GError **error)
{
    const DrvFilesRun *run = plan->run;

    if (!drv_files_are_equal(file->source, file->target, is_adopted, error))
        return FALSE;
    if (!*is_adopted)
        return TRUE;
    g_autofree char *relative = drv_path_join(directory->path, file->name);
    plan->sums.found_adopted += drv_file_fingerprint(directory->path, file->name, file->target);
    /* No reader sees its mtime change, but a rerun after a kill would take that for a write. */
    if (!run->job->is_metadata_only && !is_same_file(file->source, file->target))
        plan->sums.visible_steps += 2;
    return drv_file_expect_relative(file->source, relative, error) &&
           drv_date_check_file(&run->dates, file->source, relative, error) &&
           drv_dir_plan_adopt(plan, file->name, file->source, error);
}

/* A file that only the target has does no harm where no query reads it. */
static gboolean expect_harmless(const DrvDirPlan *plan, const DrvDirectoryPair *directory, const DrvFilePair *file,
                                GError **error)
{
    g_autofree char *path = drv_dir_plan_path(plan, file->name), *url = drv_storage_url(plan->run->dir.storage, path);

    return (!file->source && (!directory->read_by || drv_is_hidden_name(file->name))) ||
           drv_files_fail_unregistrable(url, file->source, file->target, error);
}

static gboolean plan_file(DrvDirPlan *plan, const DrvDirectoryPair *directory, const DrvFilePair *file, GError **error)
{
    gboolean is_adopted = FALSE;

    if (!plan->run->is_first && is_same_file(file->source, file->target))
        return drv_dir_plan_restrict_as(plan, file->source->name, file->target, file->source, error);
    if (!try_adoption(plan, directory, file, &is_adopted, error))
        return FALSE;
    if (is_adopted)
        return TRUE;
    if (plan->run->job->is_metadata_only)
        return expect_harmless(plan, directory, file, error);
    plan->sums.foreign += file->target != NULL;
    if (!file->source) {
        if (!directory->is_extra)
            drv_dir_plan_remove(plan, file->name);
        plan->sums.visible_steps += !directory->is_extra;
        return TRUE;
    }
    g_autofree char *relative = drv_path_join(directory->path, file->source->name);
    g_autoptr(DrvSubtree) subtree = drv_subtree_new(file->source);
    plan->sums.visible_steps += file->target ? 2 : 1;
    return drv_file_expect_relative(file->source, relative, error) &&
           drv_subtree_fill(subtree, file->source->storage, DRV_TABLE_PLAIN, DRV_NAMES_AS_THEY_ARE, error) &&
           drv_dir_plan_add(plan, subtree, file->target != NULL, error);
}

static gboolean plan_itself(DrvDirPlan *plan, const DrvDirectoryPair *directory, GError **error)
{
    const DrvFilesRun *run = plan->run;
    const DrvLayoutNode *node = directory->node;

    if (directory->is_extra && run->job->is_metadata_only)
        return TRUE;
    if (directory->is_extra) {
        if (!directory->is_in_extra)
            drv_dir_plan_remove(plan, "");
        /* To drop a partition and remove its files is one step. */
        plan->sums.visible_steps += !directory->is_in_extra && !(node && node->leads_to_dropped);
        return TRUE;
    }
    if (!directory->source && !(node && node->is_kept))
        return TRUE;
    gboolean is_a_root = directory->depth == 0 || (node && node->source);
    if (directory->source && is_a_root &&
        !drv_target_dir_expect_apart(&run->dir, directory->source->storage, directory->source->path, error))
        return FALSE;
    if (run->job->is_metadata_only)
        return TRUE;
    plan->sums.foreign += directory->replaced != NULL;
    /* A partition that has no directory on the source needs one only to be added. */
    gboolean is_needed = directory->source || !node->is_registered || node->children;
    gboolean may_lack_rights = (drv_files_was_interrupted(run) || run->is_first) && directory->source;
    if (is_needed && (!directory->target || may_lack_rights))
        drv_dir_plan_create(plan, directory->limit, directory->replaced != NULL);
    plan->sums.visible_steps += directory->replaced != NULL;
    return !directory->target || drv_dir_plan_restrict(plan, "", directory->target, directory->limit, error);
}

static guint64 fingerprint_source(const DrvDirectoryPair *directory)
{
    guint64 sum = 0;

    for (guint i = 0; i < directory->files->len; i++) {
        const DrvEntry *source = g_array_index(directory->files, DrvFilePair, i).source;
        sum += source ? drv_file_fingerprint(directory->path, source->name, source) : 0;
    }
    return sum;
}

static gboolean plan_directory(const DrvDirectoryPair *directory, gpointer data, GError **error)
{
    Planner *planner = data;
    DrvDirPlan plan = {.run = planner->run, .path = directory->path};
    guint64 present = 0, listed = fingerprint_source(directory);

    if (!plan_itself(&plan, directory, error))
        return FALSE;
    for (guint i = 0; i < directory->files->len; i++) {
        const DrvFilePair *file = &g_array_index(directory->files, DrvFilePair, i);
        if (file->target && file->target->type == DRV_ENTRY_FILE)
            present += drv_file_fingerprint(directory->path, file->target->name, file->target);
        if (file->source && directory->read_by && !drv_is_hidden_name(file->name))
            directory->read_by->bytes += file->source->size;
        if (directory->is_selected && !plan_file(&plan, directory, file, error))
            return FALSE;
    }
    if (directory->replaced)
        present += drv_file_fingerprint("", directory->path, directory->replaced);
    *(directory->partition ? &plan.sums.found : &plan.sums.stray) = present;
    plan.sums.next = directory->is_selected && !planner->run->job->is_metadata_only ? listed : present;
    planner->listed += listed;
    if (plan.sums.visible_steps > 0) {
        planner->has_new_files = TRUE;
        if (directory->partition)
            directory->partition->is_changed = TRUE;
    }
    if (directory->is_in_new_partition)
        plan.sums.visible_steps = 0;
    drv_dir_plan_finish(&plan);
    return TRUE;
}

static gboolean add_listed(const DrvDirectoryPair *directory, gpointer sum, G_GNUC_UNUSED GError **error)
{
    *(_Atomic guint64 *)sum += fingerprint_source(directory);
    return TRUE;
}

gboolean drv_files_fail_unsteady(GError **error)
{
    return drv_hive_fail(error, "run the command again, or stop the table's writers",
                         "its files changed while they were listed");
}

/* Hive has no snapshot of such a table. Two equal listings are a state that it has had. */
static gboolean expect_still(const Planner *planner, GError **error)
{
    _Atomic guint64 again = 0;

    if (!drv_failpoint("hive-listed", error) || !drv_tree_walk(&planner->run->layout, FALSE, add_listed, &again, error))
        return FALSE;
    return again == planner->listed || drv_files_fail_unsteady(error);
}

static gboolean plan_partitions(const GPtrArray *pairs, gpointer data, GError **error)
{
    Planner *planner = data;
    DrvFilesRun *run = planner->run;

    for (guint i = 0; i < pairs->len; i++) {
        const DrvPartitionPair *pair = pairs->pdata[i];
        g_autofree char *location = NULL;
        if (!drv_layout_add(&run->layout, pair, &location, error))
            return FALSE;
        if (!drv_files_note_pair(run, pair))
            continue;
        if (!drv_date_check_include(&run->dates, pair->records[DRV_SOURCE], error))
            return FALSE;
        gboolean is_visible = drv_files_plan_partition(run, pair, location, FALSE);
        run->plan.sums.visible_steps += is_visible;
        run->plan.sums.adds_visibly |= *pair->name && location && !pair->records[DRV_TARGET];
        if (!is_visible && drv_partition_has_statistics(pair->records[DRV_TARGET]))
            drv_table_plan_add(planner->analyzed,
                               (DrvTableStep){.source = location, .value = pair->records[DRV_SOURCE]},
                               "alter_partitions %s", pair->name);
    }
    return TRUE;
}

static gboolean clear_statistics(gpointer context, const DrvTableStep *step, G_GNUC_UNUSED GError **error)
{
    const DrvFilesRun *run = context;
    const DrvLayoutNode *node = drv_layout_node_at(&run->layout, step->source);

    if (node && node->is_changed)
        drv_table_plan_add(run->plan.steps,
                           (DrvTableStep){DRV_OP_ALTER_PARTITION, .source = step->source, .value = step->value}, "%s",
                           step->text);
    return TRUE;
}

static gboolean expect_current(const DrvDirectoryPair *directory, gpointer owner, GError **error)
{
    for (guint i = 0; i < directory->files->len; i++) {
        const DrvFilePair *file = &g_array_index(directory->files, DrvFilePair, i);
        gboolean are_equal = is_same_file(file->source, file->target);
        if (!are_equal && !drv_files_are_equal(file->source, file->target, &are_equal, error))
            return FALSE;
        if (!are_equal)
            return drv_hive_fail(error, "migrate that table, and then this one",
                                 "it shares a directory with %s, whose copy is not up to date", (const char *)owner);
    }
    return TRUE;
}

/* Data that stays is read by another Hive from now on, so its dates are checked once. */
gboolean drv_files_check_uncopied(const DrvFilesRun *run, GError **error)
{
    for (guint i = 0; i < run->layout.uncopied->len; i++) {
        const DrvUncopiedDir *each = run->layout.uncopied->pdata[i];
        if (each->owner && !run->job->dry_run &&
            !drv_tree_walk_shared(run->job, each, expect_current, each->owner, error))
            return FALSE;
        if (!each->owner && !drv_files_is_ours(run) &&
            !drv_date_check_directory(&run->dates, &run->job->target, each->location, error))
            return FALSE;
    }
    return TRUE;
}

/* Their logs name the files of every partition. */
gboolean drv_files_expect_no_log(const DrvFilesRun *run, const char *hint, GError **error)
{
    static const char *const logs[] = {"_delta_log", ".hoodie", "_spark_metadata"};

    for (gsize i = 0; run->layout.root && i < G_N_ELEMENTS(logs); i++) {
        g_autofree char *url = drv_path_join(run->layout.root, logs[i]);
        g_autoptr(DrvEntry) entry = NULL;
        if (!drv_hive_find_directory(&run->job->source, url, &entry, error))
            return FALSE;
        if (entry)
            return drv_hive_refuse(error, hint, "it has a %s, and so goes only as a whole", logs[i]);
    }
    return TRUE;
}

gboolean drv_files_plan_tree(DrvFilesRun *run, GError **error)
{
    static const DrvTableOp if_changed = {.run = clear_statistics, .runs_in_dry_run = TRUE};
    g_autoptr(DrvTablePlan) analyzed = drv_table_plan_new(run->job, &if_changed, 1, 0);
    Planner planner = {.run = run, .analyzed = analyzed};

    if (run->job->selections && !drv_files_expect_no_log(run, "run the command without --partition", error))
        return FALSE;
    if (!drv_partition_pairs_each(run->partitions, NULL, plan_partitions, &planner, error) ||
        !drv_files_check_uncopied(run, error) || !drv_tree_walk(&run->layout, TRUE, plan_directory, &planner, error))
        return FALSE;
    return !planner.has_new_files || (expect_still(&planner, error) && drv_table_plan_run(analyzed, run, error));
}
