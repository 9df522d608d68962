/* The steps that bring files to the target's store, where no reader looks yet. */
#include "hive/migrate/files/private.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hive/migrate/copy.h"

static gboolean make_directory(const DrvFilesRun *run, const char *path, guint32 mode, GError **error)
{
    DrvStorage *storage = run->dir.storage;

    return (mode ? drv_storage_mkdir_mode(storage, path, mode, error) : drv_storage_mkdir(storage, path, error)) ||
           drv_prefix(error, "cannot create %s%s: ", storage->url, path);
}

/* The stage is private, since its files get their rights only after they are copied. A slot is behind the rights of the
 * table's directory. */
gboolean drv_files_start_staging(gpointer context, G_GNUC_UNUSED const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    g_autofree char *path = drv_path_parent(run->stage);
    gboolean needs_stage = drv_table_plan_count(run->plan.steps, DRV_OP_CHECK_STAGED, DRV_OP_CHECK_STAGED) > 0;
    gboolean needs_slots = drv_table_plan_count(run->plan.steps, DRV_OP_CHECK_SLOT, DRV_OP_CHECK_SLOT) > 0;

    if (!drv_failpoint("hive-planned", error) || (needs_stage && !make_directory(run, path, 0700, error)))
        return FALSE;
    if (run->slots && !drv_slots_save(run->slots, error))
        return FALSE;
    return !needs_slots || drv_ownership_make(run->dir.owner, run->dir.path, run->limit, error);
}

static char *find_duplicate(const char *path, gpointer duplicates)
{
    return g_strdup(g_hash_table_lookup(duplicates, path));
}

/* To the stage, to a slot, or on an object store from the stage to the table's directory. */
gboolean drv_files_copy(gpointer context, const GPtrArray *steps, GError **error)
{
    DrvFilesRun *run = context;
    const DrvTableStep *first = steps->pdata[0];
    gboolean is_placing = first->op == DRV_OP_PLACE;
    g_autofree char *from = is_placing ? g_strdup(run->stage) : drv_path_parent(first->source);
    g_autoptr(DrvSelection) selection = drv_selection_new();
    g_autoptr(GHashTable) duplicates = g_hash_table_new(g_str_hash, g_str_equal);
    DrvHiveCopy copy = {.source = {first->storage, from},
                        .destination = {run->dir.storage, first->op == DRV_OP_COPY ? run->stage : run->dir.path},
                        .selection = selection,
                        .files = steps->len,
                        .compares = first->op != DRV_OP_COPY,
                        .is_within_store = is_placing};

    for (guint i = 0; i < steps->len; i++) {
        const DrvTableStep *step = steps->pdata[i];
        if (!drv_selection_add(selection, step->path, DRV_REACH_TREE, step->source, error))
            return FALSE;
        if (step->limit)
            g_hash_table_insert(duplicates, (gpointer)step->path, (gpointer)step->limit);
        copy.bytes += step->number;
    }
    if (g_hash_table_size(duplicates) > 0)
        copy.hooks = (DrvCopyHooks){.duplicate = find_duplicate, .data = duplicates};
    if (!drv_writer_lock_check(run->dir.lock, error) || !drv_hive_copy_with(run->job, &copy, error))
        return FALSE;
    return !is_placing || drv_failpoint("hive-moved", error);
}

gboolean drv_files_stage_empty(gpointer context, const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    g_autofree char *path = drv_path_join(run->stage, step->path);

    return make_directory(run, path, 0, error);
}

static gboolean fail_changed(const char *name, GError **error)
{
    drv_error_set(error, DRV_ERROR_CHANGED, "%s changed on the source while it was copied", name);
    return drv_hint(error, "run the command again");
}

gboolean drv_files_check_staged(gpointer context, const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    g_autoptr(DrvEntry) entry = drv_storage_stat(run->dir.storage, step->path, error);
    g_autoptr(DrvSubtree) subtree = entry ? drv_subtree_new(entry) : NULL;

    if (!subtree || !drv_subtree_fill(subtree, run->dir.storage, run->kind, DRV_NAMES_AS_THEY_ARE, error))
        return drv_prefix(error, "cannot read back %s%s: ", run->dir.storage->url, step->path);
    if (drv_files_subtree_mark(run, subtree) != step->number)
        return fail_changed(entry->name, error);
    for (guint i = 0; i < drv_thrift_count(step->value); i += 2) {
        const DrvMember *member = drv_subtree_member(subtree, drv_thrift_text_at(step->value, i), i / 2);
        const char *text = drv_thrift_text_at(step->value, i + 1);
        g_autoptr(DrvAccessLimit) limit = drv_limit_parse(*text ? text : NULL);
        if (member && !drv_ownership_apply(run->dir.owner, member->entry, limit, error))
            return FALSE;
    }
    return TRUE;
}

/* The slot has the files that were listed, and the source has them still. */
gboolean drv_files_check_slot(gpointer context, const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    g_autofree char *location = drv_path_join(run->layout.target_dir, step->path);
    g_autofree char *path = drv_path_join(run->dir.path, step->path);
    g_auto(DrvUnit) source = {0}, copy = {0};
    DrvUnitRecord record = {0};

    drv_unit_record_parse(step->limit, &record);
    if (!drv_unit_list(&source, &run->job->source, step->source, error) ||
        !drv_unit_list(&copy, &run->job->target, location, error))
        return FALSE;
    if (source.fingerprint != step->number || copy.outline != record.outline)
        return fail_changed(step->source, error);
    if (run->dir.is_object_store)
        return copy.directory || make_directory(run, path, 0, error);
    return drv_ownership_mkdir(run->dir.owner, run->dir.path, step->path, NULL, error) &&
           drv_ownership_apply_below(run->dir.owner, path, error);
}

/* The copies are of one snapshot only if the source's locks have held until now. And a table that has vanished looks
 * like one without partitions. */
gboolean drv_files_end_staging(gpointer context, G_GNUC_UNUSED const DrvTableStep *step, GError **error)
{
    DrvFilesRun *run = context;
    const DrvHiveSide *side = &run->job->source;
    g_autoptr(DrvTxns) txns = g_steal_pointer(&run->source_txns);

    g_clear_pointer(&run->flattening, drv_flattening_free);
    if (!drv_failpoint("hive-staged", error) || (txns && !drv_txns_check(txns, error)))
        return FALSE;
    g_autoptr(DrvThrift) now = drv_metastore_table(side->metastore, side->database, run->names->source, error);
    if (!now)
        return FALSE;
    return drv_files_identity(now) == drv_files_identity(run->source) ||
           drv_hive_fail(error, "run the command again", "the source has made it anew meanwhile");
}
