#include "copy/plan/lister.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "copy/attributes/recorded.h"
#include "copy/commit/committer.h"
#include "copy/commit/layout.h"
#include "copy/execute/compare.h"
#include "copy/execute/directories.h"
#include "copy/findings.h"
#include "copy/limits.h"
#include "copy/listings.h"
#include "copy/plan/plan.h"
#include "copy/plan/roots.h"
#include "copy/report_rows.h"
#include "state/names.h"
#include "storage/stale_prefix.h"

typedef struct {
    DrvParent parent;
    const DrvAction *action;
    DrvPairing *pairing;
    DrvSide side; /* the one being listed */
    gboolean is_provided, is_unprovidable;
    guint64 at_destination;
} Directory;

static gboolean on_entry(const DrvEntry *entry, gpointer data, GError **error)
{
    Directory *self = data;
    DrvRun *run = self->parent.run;
    gboolean is_reserved = drv_is_reserved(entry);

    if (is_reserved && !drv_recorded_meet(run, self->side, entry, self->action->path, error))
        return FALSE;
    if (is_reserved || (self->side == DRV_SOURCE && run->roots.destination_in_source)) {
        g_autofree char *path = drv_path_join(self->action->path, entry->name);
        if (is_reserved && self->side == DRV_DESTINATION)
            drv_plan_sweep(run, path, entry);
        if (is_reserved || g_str_equal(path, run->roots.destination_in_source))
            return TRUE;
    }
    self->at_destination += self->side == DRV_DESTINATION;
    return drv_pairing_add(self->pairing, self->side, entry, error);
}

static gboolean list_side(Directory *self, DrvSide side)
{
    DrvRun *run = self->parent.run;
    const DrvEntry *directory = side == DRV_SOURCE ? &self->action->source : &self->action->destination;
    DrvStorage *storage = directory->storage;
    g_autoptr(GError) error = NULL;
    DrvListMode mode = side == DRV_SOURCE ? DRV_LIST_FOLLOW : DRV_LIST_LINKS;

    if (side == DRV_SOURCE && storage && (self->action->has_destination || run->spec->ages.newest))
        mode = drv_run_source_list_mode(run, directory);
    mode = drv_compare_list_mode(run, directory, self->action->has_source && self->action->has_destination, mode);
    self->side = side;
    if (storage ? drv_run_list(run, side, storage, directory->path, mode, on_entry, self, &error)
                : drv_roots_list_sources(run, on_entry, self, &error))
        return TRUE;
    if (side == DRV_DESTINATION && drv_error_is(error, DRV_ERROR_NOT_FOUND) &&
        !drv_storage_can(storage, directory->path, DRV_CAP_DIRECTORIES))
        return TRUE; /* it held nothing but another run's state */
    if (storage && drv_storage_forgive_stale_prefix(storage, directory->path, &error))
        return FALSE;
    drv_committer_note_gap(run);
    if (storage)
        drv_run_fail(run, self->action->path, "list", storage, directory->path, &error);
    else
        drv_run_stop(run, &error);
    return FALSE;
}

static gboolean provide_with_parents(Directory *self)
{
    DrvRun *run = self->parent.run;
    const DrvAction *action = self->action;
    guint32 *hidden = &self->parent.hidden;
    gboolean makes_root = !*action->path && !action->has_destination;

    *hidden = action->hidden;
    if (action->may_lack_parent && !drv_directory_provide_parents(run, action->path, action->source.path, hidden))
        return FALSE;
    if (makes_root)
        drv_layout_record(run, FALSE);
    if (!drv_directory_provide(run, action, hidden))
        return FALSE;
    if (makes_root)
        drv_layout_record(run, TRUE);
    return TRUE;
}

static gboolean provide(DrvParent *parent)
{
    Directory *self = (Directory *)parent;
    DrvRun *run = parent->run;
    const DrvAction *action = self->action;

    if (self->is_provided || !action->has_source)
        return !self->is_unprovidable;
    self->is_provided = TRUE;
    run->report->directories_seen += *action->path || run->spec->attributes.keeps_root;
    self->is_unprovidable = !provide_with_parents(self);
    if (self->is_unprovidable)
        return FALSE;
    drv_rows_note_directory(run, action);
    if (!action->has_destination)
        drv_directory_note_missing(run, action->path);
    return TRUE;
}

static void mark_if_empty(Directory *self)
{
    DrvRun *run = self->parent.run;
    gboolean is_emptied = run->spec->deletes.is_on && self->at_destination > 0;

    if (self->is_provided && self->parent.taken == 0 && (!self->action->has_destination || is_emptied))
        drv_directory_make_marker(run, self->action->path);
}

/* The same for a directory that is not listed. What is deleted from it is selected by itself. */
static void mark_if_source_is_empty(Directory *self)
{
    const DrvEntry *source = &self->action->source;

    self->at_destination = 1;
    if (!drv_run_destination_can(self->parent.run, DRV_CAP_DIRECTORIES) &&
        drv_storage_is_empty(source->storage, source->path, NULL))
        mark_if_empty(self);
}

static void on_name(const char *name, const DrvNameEntries *sources, const DrvNameEntries *destinations, gpointer data)
{
    Directory *self = data;
    DrvRun *run = self->parent.run;
    g_autofree char *path = g_strconcat(self->action->path, *self->action->path ? "/" : "", name, NULL);
    g_autoptr(GError) error = NULL;

    if (run->spec->selection && drv_selection_stands_alone(run->spec->selection, path, &error))
        self->parent.taken++;
    else if (error)
        drv_run_stop(run, &error);
    else
        drv_plan_name(&self->parent, path, sources, destinations);
}

/* A symbolic link in the source may lead to the destination, which must not be copied into itself for ever. */
static void identify_destination(DrvRun *run)
{
    g_autoptr(DrvEntry) root = drv_storage_stat(run->to, run->destination_root, NULL);

    if (root && *root->version)
        run->roots.destination_id = g_strdup(root->version);
}

static gboolean on_possible_leftover(const DrvEntry *entry, gpointer data, G_GNUC_UNUSED GError **error)
{
    const Directory *self = data;
    g_autofree char *path = drv_path_join(self->action->path, entry->name);

    drv_plan_sweep(self->parent.run, path, entry);
    return TRUE;
}

static void search_for_leftovers(Directory *self)
{
    DrvRun *run = self->parent.run;
    const char *path = self->action->destination.path;
    g_autoptr(GError) error = NULL;

    if (drv_storage_list(run->to, path, DRV_LIST_LINKS, on_possible_leftover, self, &error) ||
        drv_error_is(error, DRV_ERROR_NOT_FOUND))
        return;
    drv_committer_note_gap(run);
    if (drv_proceed(NULL))
        drv_warn("cannot look for a dead run's files in %s%s: %s", run->to->url, path, error->message);
}

static void list_both(Directory *self)
{
    DrvRun *run = self->parent.run;
    const DrvAction *action = self->action;
    g_autoptr(GError) error = NULL;

    if (action->has_source && !list_side(self, DRV_SOURCE))
        return;
    if (action->has_destination && !list_side(self, DRV_DESTINATION))
        return;
    if (!action->is_implied && !provide(&self->parent))
        return;
    gboolean may_meet_itself = run->roots.is_one_store && drv_run_destination_can(run, DRV_CAP_DIRECTORIES);
    if (!*action->path && may_meet_itself && !run->spec->selection)
        identify_destination(run);
    if (drv_failpoint("listed", &error) && drv_pairing_each(self->pairing, on_name, self, &error))
        mark_if_empty(self);
    else
        drv_run_stop(run, &error);
}

void drv_list_directory(GBytes *item, gpointer run)
{
    DrvAction action = drv_action_unpack(item);
    g_autoptr(DrvPairing) pairing = drv_pairing_new();
    Directory self = {.parent = {run, action.has_source ? &action.source : NULL, action.is_extra, DRV_REACH_TREE,
                                 provide, .may_be_missing = action.is_implied},
                      .action = &action,
                      .pairing = pairing};

    if (action.kind == DRV_ACTION_SWEEP)
        search_for_leftovers(&self);
    else if (!action.is_shallow)
        list_both(&self);
    else if (!action.is_implied && provide(&self.parent))
        mark_if_source_is_empty(&self);
}

/* The two sides are listed one after the other, and mostly have the same names. */
gsize drv_list_directory_memory(GBytes *item)
{
    const DrvAction action = drv_action_unpack(item);
    gsize source = action.has_source ? drv_limits_listing_memory(&action.source) : 0;

    return MAX(source, action.has_destination ? drv_limits_listing_memory(&action.destination) : 0);
}
