/* What the destination has and no source becomes: a difference to report, or something to delete. */
#include "copy/plan/bulk/private.h"

#include "base/path.h"
#include "copy/execute/delete.h"
#include "copy/findings.h"

/* A directory whose files are all filtered out is not planned, and is no extra for that. */
static gboolean has_source_directory(const DrvRun *run, const char *path)
{
    g_autofree char *where = drv_path_join(run->source_root, path);
    g_autoptr(DrvEntry) source = drv_storage_stat(run->from, where, NULL);

    return source && source->type == DRV_ENTRY_DIRECTORY;
}

/* Filters are written for the sources, so a file goes by its name without the codec's suffix. */
void drv_bulk_plan_extra(DrvBulk *self, const DrvBulkRow *existing, gboolean is_superseded)
{
    DrvRun *run = self->run;
    const DrvCopyHooks *hooks = &run->spec->hooks;
    const char *path = existing->path;
    gboolean is_directory = existing->entry.type == DRV_ENTRY_DIRECTORY;
    g_autofree char *name = is_directory ? g_strdup(path) : drv_bulk_stem(path);
    gboolean is_taken = drv_run_filter(run, name, &existing->entry, FALSE) == DRV_TAKE;

    if (is_taken && drv_entry_is_stale_prefix(&existing->entry))
        return;
    if (drv_run_compares(run)) {
        if (is_taken && !(is_directory && has_source_directory(run, path)))
            drv_run_note_difference(run, "extra", path, existing->entry.type, NULL);
    } else if (!is_taken || (hooks->protects && hooks->protects(path, hooks->data))) {
        drv_delete_keep(run, path);
    } else if (!drv_run_has_errors(run)) { /* after any, nothing is deleted */
        const DrvBulkRow extra = {DRV_BULK_EXTRA, path, .entry = existing->entry, .count = is_superseded};
        drv_pool_push_record(run->listers, path, drv_bulk_row_fields, &extra);
    }
}

/* Whether the source has nothing under that name that the extra could be a copy of. */
static gboolean source_lacks(DrvRun *run, const DrvBulkRow *extra, const char *stem, const char *suffix)
{
    gboolean is_directory = extra->entry.type == DRV_ENTRY_DIRECTORY, is_superseded = extra->count != 0;
    g_autofree char *path = g_strconcat(stem, suffix, NULL), *where = drv_path_join(run->source_root, path);
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) found = drv_storage_find(run->from, where, &error);

    if (!error && (!found || (found->type == DRV_ENTRY_DIRECTORY) != is_directory))
        return TRUE;
    if (found && (is_directory || drv_run_filter(run, path, found, FALSE) != DRV_TAKE)) {
        drv_delete_keep(run, extra->path);
        return FALSE;
    }
    if (found && is_superseded)
        return TRUE;
    if (found) {
        drv_error_set(&error, DRV_ERROR_CHANGED, "it exists, but was not in its directory's listing");
        drv_error_set_hint(&error, "run the same command again");
    }
    drv_run_fail(run, extra->path, "copy", run->from, where, &error);
    return FALSE;
}

/* A listing can miss what is renamed under it, so the source is asked for each name that would give this one. */
void drv_bulk_confirm_extra(DrvBulk *self, const DrvBulkRow *extra)
{
    DrvRun *run = self->run;
    gboolean is_directory = extra->entry.type == DRV_ENTRY_DIRECTORY;
    g_autofree char *stem = is_directory ? g_strdup(extra->path) : drv_bulk_stem(extra->path);

    if (!drv_path_is_name(extra->entry.name)) {
        g_autoptr(GError) error = g_error_new_literal(DRV_ERROR, DRV_ERROR_FAILED, extra->entry.problem);
        drv_run_fail(run, extra->path, "delete", run->to, extra->entry.path, &error);
        return;
    }
    gboolean is_lacking = source_lacks(run, extra, stem, "");
    for (guint i = 0; is_lacking && !is_directory && drv_codec_suffix_at(i); i++)
        is_lacking = source_lacks(run, extra, stem, drv_codec_suffix_at(i));
    if (is_lacking)
        drv_delete_later(run, extra->path, extra->entry.type);
}
