#include "copy/plan.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "copy/compare.h"
#include "copy/pairing.h"
#include "state/names.h"

typedef struct {
    DrvRun *run;
    const DrvAction *action;
    DrvPairing *pairing;
    DrvSide side; /* the one being listed */
    guint64 counts[2];
} Directory;

void drv_plan_source(DrvRun *run, const char *path, const DrvEntry *source, const DrvEntry *destination)
{
    gboolean is_directory = source->type == DRV_ENTRY_DIRECTORY;
    DrvAction action = drv_action_new(is_directory ? DRV_ACTION_DIRECTORY : DRV_ACTION_FILE, path, source, destination);

    if (!is_directory && destination && drv_is_plainly_same(run, source, destination)) {
        run->report->files_skipped++;
        run->report->bytes_skipped += source->size;
        return;
    }
    if (!is_directory) {
        run->report->files_total++;
        run->report->bytes_total += source->size;
    }
    drv_action_push(&action, is_directory ? run->listers : run->workers);
}

void drv_plan_sweep(DrvRun *run, const char *path, const DrvEntry *entry)
{
    DrvAction action = drv_action_new(DRV_ACTION_SWEEP, path, NULL, entry);

    if (run->recovery && entry->type == DRV_ENTRY_FILE && drv_recovery_is_litter(run->recovery, entry->name))
        drv_action_push(&action, run->workers);
}

gboolean drv_plan_confirm_extra(DrvRun *run, const char *path, DrvEntryType type)
{
    g_autofree char *source = drv_path_join(run->source_root, path);
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) found = drv_storage_stat(run->from, source, &error);

    if (found ? (found->type == DRV_ENTRY_DIRECTORY) != (type == DRV_ENTRY_DIRECTORY)
              : drv_error_is(error, DRV_ERROR_NOT_FOUND))
        return TRUE;
    if (found) {
        drv_error_set(&error, DRV_ERROR_CHANGED, "it exists, but was not in its directory's listing");
        drv_error_set_hint(&error, "run the same command again");
    }
    drv_run_fail(run, path, "copy", run->from, source, &error);
    return FALSE;
}

static void refuse(DrvRun *run, const char *path, const DrvEntry *source, const char *problem, const char *hint)
{
    g_autoptr(GError) error = g_error_new_literal(DRV_ERROR, DRV_ERROR_FAILED, problem);

    if (hint)
        drv_error_set_hint(&error, "%s", hint);
    drv_run_fail(run, path, run->spec->compares_only ? "compare" : "copy", run->from, source->path, &error);
}

/* What the destination has and the source lacks. */
static void plan_extra(const Directory *self, const char *path, const DrvEntry *entry)
{
    DrvRun *run = self->run;
    gboolean is_directory = entry->type == DRV_ENTRY_DIRECTORY;
    DrvAction action = drv_action_new(is_directory ? DRV_ACTION_DIRECTORY : DRV_ACTION_EXTRA, path, NULL, entry);

    if (run->spec->compares_only) {
        drv_run_note_difference(run, "extra", path, entry->type, NULL);
    } else if (run->spec->deletes && !drv_path_is_name(entry->name)) {
        g_autoptr(GError) error = g_error_new_literal(DRV_ERROR, DRV_ERROR_FAILED, entry->problem);
        drv_run_fail(run, path, "delete", run->to, entry->path, &error);
    } else if (run->spec->deletes && is_directory) {
        action.is_doomed = self->action->is_doomed || drv_plan_confirm_extra(run, path, entry->type);
        if (action.is_doomed)
            drv_run_doom(run, path, entry->type);
    } else if (self->action->is_doomed) {
        drv_run_doom(run, path, entry->type);
    } else if (run->spec->deletes && self->action->has_source) {
        drv_action_push(&action, run->workers);
    }
    if (is_directory &&
        (run->spec->compares_only || action.is_doomed || (run->recovery && drv_recovery_sweeps(run->recovery))))
        drv_action_push(&action, run->listers);
}

/* A file on one side, and a directory on the other. */
static void plan_clash(const Directory *self, const char *path, const DrvEntry *source, const DrvEntry *destination)
{
    DrvRun *run = self->run;
    const char *problem = destination->type == DRV_ENTRY_DIRECTORY ? "the destination has a directory of that name"
                          : destination->type == DRV_ENTRY_FILE
                              ? "the destination has a file of that name"
                              : "the destination has a link or a special file of that name";

    if (run->spec->compares_only) {
        drv_run_note_difference(run, "type", path, DRV_ENTRY_FILE, problem);
    } else if (!run->spec->deletes) {
        refuse(run, path, source, problem, "remove it, or let drover do so with its option to delete");
    } else {
        DrvAction action = drv_action_new(DRV_ACTION_FILE, path, source, NULL);
        g_autoptr(GByteArray) item = drv_action_pack(&action);
        plan_extra(self, path, destination);
        drv_run_keep(run, run->displaced, path, item);
    }
}

static void plan_name(const char *name, const DrvNamesakes *sources, const DrvNamesakes *destinations, gpointer data)
{
    const Directory *self = data;
    DrvRun *run = self->run;
    g_autofree char *path = g_strconcat(self->action->path, *self->action->path ? "/" : "", name, NULL);
    const DrvEntry *source = sources->directory ?: sources->file;
    const DrvEntry *like = sources->directory ? destinations->directory : destinations->file;
    const DrvEntry *unlike = sources->directory ? destinations->file : destinations->directory;

    if (sources->directory && sources->file)
        refuse(run, path, sources->file, "the source has a directory of the same name", "rename the object");
    if (g_strcmp0(path, run->source_in_destination) == 0) {
        if (source)
            refuse(run, path, source, "its copy would overwrite the source",
                   "choose a destination that does not hold the source");
        return;
    }
    if (sources->directory && g_strcmp0(source->version, run->destination_id) == 0) {
        refuse(run, path, source, "it is the destination, reached through a symbolic link", NULL);
        return;
    }
    if (source && source->type == DRV_ENTRY_OTHER) {
        refuse(run, path, source, source->problem, NULL);
        return;
    }
    if (source && unlike && !like) {
        plan_clash(self, path, source, unlike);
        return;
    }
    if (source)
        drv_plan_source(run, path, source, like);
    else if (like)
        plan_extra(self, path, like);
    if (unlike)
        plan_extra(self, path, unlike);
}

static gboolean on_entry(const DrvEntry *entry, gpointer data, GError **error)
{
    Directory *self = data;
    DrvRun *run = self->run;
    gboolean is_reserved = drv_is_reserved(entry);

    if (is_reserved || (self->side == DRV_SOURCE && run->destination_in_source)) {
        g_autofree char *path = drv_path_join(self->action->path, entry->name);
        if (is_reserved && self->side == DRV_DESTINATION)
            drv_plan_sweep(run, path, entry);
        if (is_reserved || g_str_equal(path, run->destination_in_source))
            return TRUE;
    }
    self->counts[self->side]++;
    return drv_pairing_add(self->pairing, self->side, entry, error);
}

static gboolean list_side(Directory *self, DrvSide side)
{
    DrvRun *run = self->run;
    DrvStorage *storage = side == DRV_SOURCE ? run->from : run->to;
    const char *path = side == DRV_SOURCE ? self->action->source.path : self->action->destination.path;
    g_autoptr(GError) error = NULL;

    self->side = side;
    if (drv_storage_list(storage, path, side == DRV_SOURCE ? DRV_LIST_FOLLOW : DRV_LIST_LINKS, on_entry, self, &error))
        return TRUE;
    if (side == DRV_DESTINATION && drv_error_is(error, DRV_ERROR_NOT_FOUND) &&
        !(drv_storage_caps(storage, path) & DRV_CAP_DIRECTORIES))
        return TRUE; /* it held nothing but another run's state */
    run->has_gaps = TRUE;
    drv_run_fail(run, self->action->path, "list", storage, path, &error);
    return FALSE;
}

/* An object store gets a marker only where nothing else will show the directory. */
static gboolean provide_directory(const Directory *self)
{
    DrvRun *run = self->run;
    const DrvAction *action = self->action;
    g_autofree char *path = drv_run_destination(run, action->path);
    gboolean are_real = (drv_storage_caps(run->to, path) & DRV_CAP_DIRECTORIES) != 0,
             is_empty = self->counts[DRV_SOURCE] == 0;
    gboolean will_be_emptied = !are_real && is_empty && run->spec->deletes && self->counts[DRV_DESTINATION] > 0;
    g_autoptr(GError) error = NULL;

    if (!action->has_source || (action->has_destination && !will_be_emptied))
        return TRUE;
    if (run->spec->compares_only) {
        drv_run_note_difference(run, "missing", action->path, DRV_ENTRY_DIRECTORY, NULL);
        return TRUE;
    }
    if (!run->spec->dry_run && (are_real || is_empty) && !drv_storage_mkdir(run->to, path, &error)) {
        drv_run_fail(run, action->path, "create", run->to, path, &error);
        return FALSE;
    }
    if (!action->has_destination) {
        run->report->directories_created++;
        drv_run_note_action(run, "mkdir", action->path, DRV_ENTRY_DIRECTORY, 0);
    }
    return TRUE;
}

/* A symbolic link in the source may lead to the destination, which must not be copied into itself for ever. */
static void identify_destination(DrvRun *run)
{
    g_autoptr(DrvEntry) root = drv_storage_stat(run->to, run->destination_root, NULL);

    if (root && *root->version)
        run->destination_id = g_strdup(root->version);
}

void drv_plan_directory(GBytes *item, gpointer run)
{
    DrvAction action = drv_action_unpack(item);
    g_autoptr(DrvPairing) pairing = drv_pairing_new();
    Directory self = {.run = run, .action = &action, .pairing = pairing};
    g_autoptr(GError) error = NULL;

    if ((action.has_source && !list_side(&self, DRV_SOURCE)) ||
        (action.has_destination && !list_side(&self, DRV_DESTINATION)) || !provide_directory(&self))
        return;
    if (!*action.path && self.run->is_one_store)
        identify_destination(self.run);
    if (!drv_failpoint("listed", &error) || !drv_pairing_each(pairing, plan_name, &self, &error))
        drv_run_stop(run, &error);
}
