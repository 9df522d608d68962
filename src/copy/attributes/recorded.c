#include "copy/attributes/recorded.h"

#include "base/path.h"
#include "copy/attributes/private.h"
#include "copy/commit/committer.h"
#include "copy/findings.h"
#include "state/names.h"

#define WITHOUT_THEM "to copy without them, give --preserve=times"

static gboolean preserves(const DrvRun *run)
{
    return run->keep && run->spec->attributes.uses_sidecar;
}

gboolean drv_recorded_restores(const DrvRun *run)
{
    return preserves(run) && run->preserve->source_sidecar;
}

gboolean drv_recorded_saves(const DrvRun *run)
{
    return preserves(run) && run->preserve->destination_sidecar;
}

/* Whether all that the job is to keep of an entry there can come from a row alone. */
static gboolean needs_rows(const DrvRun *run, DrvStorage *source)
{
    return preserves(run) && !drv_storage_can(source, "/", DRV_CAP_ATTRIBUTES) &&
           (run->keep & DRV_KEEP_ALL & ~DRV_KEEP_TIMES);
}

/* Rows that are merely taken along are no reason to refuse a user who may read the data. */
static gboolean conclude_loading(const DrvRun *run, gboolean is_loaded, GError **error)
{
    if (is_loaded)
        return TRUE;
    if (preserves(run) || !drv_error_is(*error, DRV_ERROR_DENIED))
        return drv_prefix(error, "cannot read the recorded attributes: ");
    drv_warn("the copy is without the recorded attributes: %s", (*error)->message);
    g_clear_error(error);
    return TRUE;
}

/* Ends the listing with DRV_ERROR_EXISTS at the first sidecar. */
static gboolean search(const DrvEntry *entry, gpointer data, GError **error)
{
    if (entry->type != DRV_ENTRY_DIRECTORY)
        return TRUE;
    if (!drv_is_reserved(entry))
        return drv_storage_list(entry->storage, entry->path, DRV_LIST_LINKS, search, data, error);
    g_autoptr(DrvEntry) file = drv_sidecar_find_in(entry, error);
    return file ? drv_fail(error, DRV_ERROR_EXISTS, "it has a sidecar") : !*error;
}

static gboolean expect_any(DrvRun *run, const DrvEntry *root, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (!drv_sidecar_is_empty(run->preserve->source_sidecar))
        return TRUE;
    if (!search(root, NULL, &local))
        return drv_error_is(local, DRV_ERROR_EXISTS) || drv_propagate(error, &local);
    drv_error_set(error, DRV_ERROR_FAILED,
                  "%s%s has no recorded owners, modes or other attributes: no " DRV_STATE_INSIDE
                  "/attributes.jsonl describes it, so it was not written with --preserve, or that file is lost",
                  root->storage->url, root->path);
    return drv_hint(error, "bring that file back or, " WITHOUT_THEM);
}

static gboolean begin_preserving(DrvRun *run, const DrvEntry *source, const char *path, const DrvEntry *destination,
                                 GError **error)
{
    if (!drv_storage_can(run->to, "/", DRV_CAP_CLUSTER) && !run->spec->dry_run)
        run->preserve->destination_sidecar = drv_sidecar_new();
    if (run->preserve->destination_sidecar && drv_run_compares(run) && destination &&
        !conclude_loading(
            run, drv_sidecar_load_with_parents(run->preserve->destination_sidecar, destination, "", error), error))
        return FALSE;
    if (drv_storage_can(source->storage, "/", DRV_CAP_CLUSTER))
        return TRUE;
    run->preserve->source_sidecar = drv_sidecar_new();
    if (!conclude_loading(run, drv_sidecar_load_with_parents(run->preserve->source_sidecar, source, path, error),
                          error))
        return FALSE;
    gboolean has_rows = needs_rows(run, source->storage) || !drv_sidecar_is_empty(run->preserve->source_sidecar);
    /* The mtime that a copy then gets is the sidecar's, which says nothing of the object as it is now. */
    if (run->equality == DRV_EQUAL_BY_MTIME && !drv_storage_can(source->storage, "/", DRV_CAP_ATTRIBUTES) && has_rows)
        run->equality = DRV_EQUAL_BY_CHECKSUM;
    return !needs_rows(run, source->storage) || expect_any(run, source, error);
}

static gboolean load_to_take_along(DrvRun *run, const DrvEntry *source, const char *path, GError **error)
{
    if (source->type != DRV_ENTRY_DIRECTORY || drv_storage_can(source->storage, "/", DRV_CAP_CLUSTER))
        return TRUE;
    run->preserve->source_sidecar = run->preserve->source_sidecar ?: drv_sidecar_new();
    run->preserve->destination_sidecar = run->preserve->destination_sidecar ?: drv_sidecar_new();
    return conclude_loading(run, drv_sidecar_load_with_parents(run->preserve->source_sidecar, source, path, error),
                            error);
}

static gboolean load_one_of_several(GBytes *item, gpointer data, GError **error)
{
    DrvRun *run = data;
    DrvEntry source;

    drv_record_unpack(drv_entry_fields, item, &source);
    return load_to_take_along(run, &source, run->spec->layout.merges ? "" : source.name, error);
}

gboolean drv_recorded_begin(DrvRun *run, const DrvEntry *source_root, const char *source_path,
                            const DrvEntry *destination_root, GError **error)
{
    if (preserves(run))
        return begin_preserving(run, source_root, source_path, destination_root, error);
    if (!drv_run_writes(run) || drv_storage_can(run->to, "/", DRV_CAP_CLUSTER) || run->spec->hooks.on_state_folder)
        return TRUE;
    return run->spec->sources ? drv_spool_each(run->spec->sources, load_one_of_several, run, error)
                              : load_to_take_along(run, source_root, "", error);
}

gboolean drv_recorded_meet(DrvRun *run, DrvSide side, const DrvEntry *entry, const char *path, GError **error)
{
    DrvSidecar *sidecar = side == DRV_SOURCE ? run->preserve->source_sidecar : run->preserve->destination_sidecar;
    gboolean is_wanted = sidecar && (side == DRV_SOURCE || drv_run_compares(run));
    gboolean is_loaded = !*path && g_str_equal(entry->name, DRV_STATE_INSIDE);

    if (entry->type != DRV_ENTRY_DIRECTORY || is_loaded)
        return TRUE;
    if (side == DRV_SOURCE && run->spec->hooks.on_state_folder)
        return run->spec->hooks.on_state_folder(entry, path, run->spec->hooks.data, error);
    if (!is_wanted)
        return TRUE;
    return conclude_loading(run, drv_sidecar_load_folder(sidecar, entry, path, error), error);
}

gboolean drv_recorded_enter(DrvRun *run, const DrvEntry *directory, const char *path, GError **error)
{
    return !run->preserve->source_sidecar || !*path ||
           conclude_loading(run, drv_sidecar_load(run->preserve->source_sidecar, directory, path, error), error);
}

/* An object that another tool has added never had attributes. One that drover wrote has lost its row. */
static gboolean check_without_row(const DrvEntry *entry, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (drv_storage_recorded_mtime(entry->storage, entry, &(gint64){0}, &local)) {
        drv_error_set(error, DRV_ERROR_FAILED, "its owner and mode are in no " DRV_STATE_INSIDE "/attributes.jsonl");
        return drv_hint(error, "make the backup again with --preserve, leave this out or, " WITHOUT_THEM);
    }
    if (!drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return drv_propagate(error, &local);
    drv_warn("%s%s was written by another tool, and has no recorded owner or mode", entry->storage->url, entry->path);
    return TRUE;
}

static DrvAttributes *merge(const DrvEntry *entry, const json_t *row, DrvKeep kinds, GError **error)
{
    g_autoptr(DrvAttributes) own = drv_storage_get_attributes(entry, kinds, error);

    if (!own || !row)
        return g_steal_pointer(&own);
    drv_sidecar_merge(own, row);
    drv_attributes_restrict(own, kinds);
    return drv_attributes_copy(own);
}

DrvAttributes *drv_recorded_get(DrvRun *run, DrvSide side, const char *path, const DrvEntry *entry, DrvKeep kinds,
                                GError **error)
{
    DrvSidecar *sidecar = !preserves(run)      ? NULL
                          : side == DRV_SOURCE ? run->preserve->source_sidecar
                                               : run->preserve->destination_sidecar;
    g_autoptr(json_t) row = sidecar ? drv_sidecar_get(sidecar, path, entry, error) : NULL;

    if (*error)
        return NULL;
    gboolean lacks_row = !row && side == DRV_SOURCE && entry->type == DRV_ENTRY_FILE && needs_rows(run, entry->storage);
    return !lacks_row || check_without_row(entry, error) ? merge(entry, row, kinds, error) : NULL;
}

void drv_recorded_copy_row(DrvRun *run, const DrvAction *action)
{
    const DrvEntry *source = &action->source;
    g_autoptr(GError) error = NULL;

    if (preserves(run) || !run->preserve->source_sidecar || drv_sidecar_is_empty(run->preserve->source_sidecar))
        return;
    g_autoptr(json_t) row =
        drv_sidecar_get(run->preserve->source_sidecar, drv_action_source_path(action), source, &error);
    g_autoptr(DrvAttributes) all = row ? merge(source, row, DRV_KEEP_ALL, &error) : NULL;
    if (error || (all && !drv_sidecar_put(run->preserve->destination_sidecar, action->path, source, all, &error)))
        drv_run_stop(run, &error);
}

static gboolean has_rows_to_save(const DrvRun *run)
{
    return run->preserve->destination_sidecar && drv_run_writes(run) &&
           (preserves(run) || !drv_sidecar_is_empty(run->preserve->source_sidecar));
}

void drv_recorded_forget(DrvRun *run, const char *path)
{
    g_autoptr(GError) error = NULL;

    if (has_rows_to_save(run) && !drv_sidecar_put(run->preserve->destination_sidecar, path, NULL, NULL, &error))
        drv_run_stop(run, &error);
}

static gboolean was_moved(const char *path, gpointer data, GError **error)
{
    const DrvRun *run = data;
    g_autofree char *source_path = drv_path_join(run->source_root, path), *copy_path = drv_run_destination(run, path);
    g_autoptr(DrvEntry) source = drv_storage_find(run->from, source_path, error);
    g_autoptr(DrvEntry) copy = source || *error ? NULL : drv_storage_find(run->to, copy_path, error);

    return copy != NULL;
}

/* A move that was killed has left the rows of its files at the source. */
static gboolean adopt_rows_of_moved(DrvRun *run, GError **error)
{
    return !drv_run_moves(run) || preserves(run) ||
           drv_sidecar_adopt(run->preserve->destination_sidecar, run->preserve->source_sidecar, was_moved, run, error);
}

gboolean drv_recorded_save(DrvRun *run, GError **error)
{
    if (!has_rows_to_save(run))
        return TRUE;
    if (!adopt_rows_of_moved(run, error))
        return FALSE;
    g_autoptr(DrvStateFolder) folder = drv_run_state_folder(run);
    DrvKeep kinds = preserves(run) ? run->keep : DRV_KEEP_ALL;
    return drv_sidecar_save(run->preserve->destination_sidecar, kinds, folder, drv_committer_lock(run), error) ||
           drv_prefix(error, "cannot keep the attributes of %s%s: ", run->to->url, run->destination_root);
}

gboolean drv_recorded_may_have_rows(const DrvRun *run)
{
    return run->preserve->source_sidecar && (!run->bulk || !drv_sidecar_is_empty(run->preserve->source_sidecar));
}
