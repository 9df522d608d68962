#include "copy/plan/plan.h"

#include "base/path.h"
#include "copy/attributes/modes.h"
#include "copy/commit/committer.h"
#include "copy/execute/compare.h"
#include "copy/execute/delete.h"
#include "copy/execute/success.h"
#include "copy/execute/worker.h"
#include "copy/findings.h"
#include "copy/report_rows.h"
#include "state/names.h"
#include "storage/stale_prefix.h"

static gboolean needs_no_worker(const DrvRun *run, const DrvAction *action)
{
    return !run->keep && !drv_modes_excess(run, action) &&
           drv_is_plainly_same(run, &action->source, &action->destination);
}

/* A new file is only noted, in a dry run or for a task. That asks no server, and is quicker done than queued. */
static gboolean is_only_noted(const DrvRun *run, const DrvAction *action)
{
    gboolean asks_for_attributes = run->keep || (action->source.flags & DRV_HAS_ACL) || run->spec->hooks.duplicate;

    return (run->remote || run->spec->dry_run) && !action->has_destination && !asks_for_attributes;
}

void drv_plan_source(DrvRun *run, DrvAction *action)
{
    const DrvEntry *source = &action->source;
    gboolean is_directory = source->type == DRV_ENTRY_DIRECTORY;

    action->kind = is_directory ? DRV_ACTION_DIRECTORY : DRV_ACTION_FILE;
    if (!is_directory && run->spec->warns_of_tables)
        drv_success_warn_of_table(run, source);
    if (!is_directory && action->has_destination && needs_no_worker(run, action)) {
        drv_rows_note_compared(run, action, NULL);
        drv_run_skip(run, action, FALSE);
        return;
    }
    if (!is_directory) {
        action->may_lack_parent = FALSE; /* its parent's `provide` was called */
        run->report->files_total++;
        run->report->bytes_total += source->size;
    }
    if (is_directory || !is_only_noted(run, action)) {
        drv_action_push(action, is_directory ? run->listers : run->workers);
    } else if (!drv_run_is_stopped(run)) {
        g_autoptr(GBytes) item = g_byte_array_free_to_bytes(drv_record_pack(drv_action_fields, action));
        drv_worker_run_file(run, item, NULL);
    }
}

void drv_plan_sweep(DrvRun *run, const char *path, const DrvEntry *entry)
{
    DrvAction action = drv_action_new(DRV_ACTION_SWEEP, path, NULL, entry);

    if (!drv_recovery_sweeps(drv_committer_recovery(run)))
        return;
    if (entry->type == DRV_ENTRY_DIRECTORY && !drv_is_reserved(entry))
        drv_action_push(&action, run->listers);
    else if (entry->type == DRV_ENTRY_FILE && drv_recovery_is_leftover(drv_committer_recovery(run), entry->name))
        drv_action_push(&action, run->workers);
}

typedef struct {
    DrvRun *run;
    const char *path;
    DrvEntryType type;
} Extra;

static gboolean confirm_in(const Extra *self, const DrvEntry *directory)
{
    g_autofree char *source = drv_path_join(directory->path, drv_path_name(self->path));
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) found = drv_storage_stat(directory->storage, source, &error);

    if (found ? (found->type == DRV_ENTRY_DIRECTORY) != (self->type == DRV_ENTRY_DIRECTORY)
              : drv_error_is(error, DRV_ERROR_NOT_FOUND))
        return TRUE;
    if (found) {
        drv_error_set(&error, DRV_ERROR_CHANGED, "it exists, but was not in its directory's listing");
        drv_error_set_hint(&error, "run the same command again");
    }
    drv_run_fail(self->run, self->path, "copy", directory->storage, source, &error);
    return FALSE;
}

gboolean drv_plan_confirm_extra(DrvRun *run, const char *path, DrvEntryType type, const DrvEntry *directory)
{
    const Extra extra = {run, path, type};

    if (directory->storage)
        return confirm_in(&extra, directory);
    for (guint i = 0; i < run->roots.merged->len; i++) {
        if (!confirm_in(&extra, run->roots.merged->pdata[i]))
            return FALSE;
    }
    return TRUE;
}

static void refuse(DrvRun *run, const char *path, const DrvEntry *source, const char *problem, const char *hint)
{
    g_autoptr(GError) error = g_error_new_literal(DRV_ERROR, DRV_ERROR_FAILED, problem);

    if (hint)
        drv_error_set_hint(&error, "%s", hint);
    drv_run_fail(run, path, drv_run_compares(run) ? "compare" : "copy", source->storage, source->path, &error);
}

static void plan_delete(const DrvParent *parent, DrvAction *action)
{
    DrvRun *run = parent->run;
    const DrvEntry *entry = &action->destination;

    if (!drv_path_is_name(entry->name)) {
        g_autoptr(GError) error = g_error_new_literal(DRV_ERROR, DRV_ERROR_FAILED, entry->problem);
        drv_run_fail(run, action->path, "delete", run->to, entry->path, &error);
    } else if (g_str_equal(entry->name, DRV_BACKUPS_MARKER) && !run->spec->deletes.takes_backups) {
        g_autoptr(GError) error =
            g_error_new_literal(DRV_ERROR, DRV_ERROR_FAILED, "its directory holds restore points");
        drv_error_set_hint(&error, "check the destination; to give up those backups, remove that file yourself");
        drv_run_fail(run, action->path, "delete", run->to, entry->path, &error);
    } else if (entry->type == DRV_ENTRY_DIRECTORY) {
        action->is_extra = !parent->source || drv_plan_confirm_extra(run, action->path, entry->type, parent->source);
        if (action->is_extra && !action->is_implied)
            drv_delete_later(run, action->path, entry->type);
        if (action->is_extra)
            drv_action_push(action, run->listers);
    } else if (parent->source) {
        DrvAction extra = drv_action_new(DRV_ACTION_EXTRA, action->path, parent->source, entry);
        drv_action_push(&extra, run->workers);
    } else {
        drv_delete_later(run, action->path, entry->type);
    }
}

/* What the destination has and the source lacks. */
static void plan_extra(const DrvParent *parent, const char *path, const DrvEntry *entry)
{
    DrvRun *run = parent->run;
    DrvAction action = drv_action_new(DRV_ACTION_DIRECTORY, path, NULL, entry);
    DrvVerdict verdict =
        drv_run_compares(run) || run->spec->deletes.is_on ? drv_run_filter(run, path, entry, FALSE) : DRV_LEAVE_OUT;

    if (verdict != DRV_LEAVE_OUT && drv_entry_is_stale_prefix(entry))
        return;
    action.is_implied = verdict == DRV_DESCEND;
    if (verdict != DRV_TAKE && parent->is_extra)
        drv_delete_keep(run, path);
    if (verdict == DRV_LEAVE_OUT) {
        drv_plan_sweep(run, path, entry);
    } else if (!drv_run_compares(run)) {
        plan_delete(parent, &action);
    } else {
        if (verdict == DRV_TAKE)
            drv_run_note_difference(run, "extra", path, entry->type, NULL);
        if (entry->type == DRV_ENTRY_DIRECTORY)
            drv_action_push(&action, run->listers);
    }
}

/* A file on one side, and a directory on the other. */
static void plan_clash(const DrvParent *parent, const DrvAction *action, const DrvEntry *destination)
{
    DrvRun *run = parent->run;
    const char *problem = destination->type == DRV_ENTRY_DIRECTORY ? "the destination has a directory of that name"
                          : destination->type == DRV_ENTRY_FILE
                              ? "the destination has a file of that name"
                              : "the destination has a link or a special file of that name";

    if (drv_run_compares(run)) {
        drv_run_note_difference(run, "type", action->path, DRV_ENTRY_FILE, problem);
    } else if (!run->spec->deletes.is_on || run->spec->deletes.keeps_clashes) {
        refuse(run, action->path, &action->source, problem, "remove it, or let drover copy --delete do so");
    } else {

        plan_extra(parent, action->path, destination);
        drv_delete_then_replace(run, action);
    }
}

/* Whether the name is one that no copy may touch, in which case that has been reported. */
static gboolean is_refused(DrvRun *run, const char *path, const DrvEntry *source)
{
    if (g_strcmp0(path, run->roots.source_in_destination) == 0) {
        if (source)
            refuse(run, path, source, "its copy would overwrite the source",
                   "choose a destination that does not hold the source");
    } else if (source && source->type == DRV_ENTRY_DIRECTORY &&
               g_strcmp0(source->version, run->roots.destination_id) == 0) {
        refuse(run, path, source, "it is the destination, reached through a symbolic link", NULL);
    } else if (source && source->type == DRV_ENTRY_OTHER) {
        refuse(run, path, source, source->problem, NULL);
    } else {
        return FALSE;
    }
    return TRUE;
}

void drv_plan_name(DrvParent *parent, const char *path, const DrvNameEntries *sources,
                   const DrvNameEntries *destinations)
{
    DrvRun *run = parent->run;
    const DrvEntry *source = sources->directory ?: sources->file;
    const DrvEntry *like = sources->directory ? destinations->directory : destinations->file;
    const DrvEntry *unlike = sources->directory ? destinations->file : destinations->directory;

    if (run->spec->mode == DRV_MODE_FIND_NEWER && (!source || !like || source->type == DRV_ENTRY_OTHER))
        return;
    DrvVerdict verdict = source ? drv_run_filter(run, path, source, TRUE) : DRV_TAKE;
    DrvAction action = drv_action_new(DRV_ACTION_FILE, path, source, like);
    if (verdict == DRV_LEAVE_OUT) {
        if (destinations->directory)
            drv_plan_sweep(run, path, destinations->directory);
        return;
    }
    if (sources->directory && sources->file)
        refuse(run, path, sources->file, "the source has a directory of the same name", "rename the object");
    if (is_refused(run, path, source) || (source && !sources->directory && !parent->provide(parent)))
        return;
    parent->taken += source && verdict == DRV_TAKE;
    action.is_implied = verdict == DRV_DESCEND;
    action.is_shallow = parent->reach == DRV_REACH_ITSELF;
    action.may_lack_parent = parent->may_be_missing;
    action.hidden = parent->hidden;
    if (source && unlike && !like && drv_entry_is_stale_prefix(source)) {
        plan_extra(parent, path, unlike);
        return;
    }
    if (source && unlike && !like && !drv_entry_is_stale_prefix(unlike)) {
        plan_clash(parent, &action, unlike);
        return;
    }
    if (source)
        drv_plan_source(run, &action);
    else if (like)
        plan_extra(parent, path, like);
    if (unlike && run->spec->mode != DRV_MODE_FIND_NEWER)
        plan_extra(parent, path, unlike);
}
