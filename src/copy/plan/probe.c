#include "copy/plan/probe.h"

#include "base/path.h"
#include "copy/attributes/recorded.h"
#include "copy/execute/directories.h"
#include "copy/findings.h"
#include "copy/plan/plan.h"
#include "state/names.h"

typedef struct {
    DrvParent parent;
    const char *path, *source;
    gboolean has_parent; /* the destination is known to have the path's directory */
} Probe;

static gboolean queue_probe(const char *path, DrvReach reach, const char *source, gpointer data, GError **error)
{
    DrvRun *run = data;
    g_autofree char *where = source ? g_strdup(source) : drv_path_join(run->spec->source.path, path);
    DrvAction action = drv_action_new(DRV_ACTION_PROBE, path, &(DrvEntry){.path = where, .name = ""}, NULL);

    action.is_shallow = reach != DRV_REACH_TREE;
    drv_action_push(&action, run->workers);
    return drv_proceed(error);
}

gboolean drv_probe_selection(DrvRun *run, GError **error)
{
    return drv_selection_each(run->spec->selection, queue_probe, run, error);
}

static gboolean provide(DrvParent *parent)
{
    const Probe *self = (Probe *)parent;
    DrvRun *run = parent->run;

    return (self->has_parent && !drv_directory_follows_sources(run)) ||
           drv_directory_provide_parents(run, self->path, self->source, &parent->hidden);
}

static DrvNameEntries entries_of(const DrvEntry *entry)
{
    gboolean is_directory = entry && entry->type == DRV_ENTRY_DIRECTORY;

    return (DrvNameEntries){is_directory ? NULL : entry, is_directory ? entry : NULL};
}

void drv_probe(DrvRun *run, const DrvAction *action)
{
    DrvStorage *from = run->spec->source.storage;
    g_autofree char *where = drv_run_destination(run, action->path);
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) source = drv_storage_find(from, action->source.path, &error);

    if (!source && !error && !run->spec->deletes.is_on)
        drv_error_set(&error, DRV_ERROR_NOT_FOUND, "No such file or directory");
    if (source && source->type == DRV_ENTRY_DIRECTORY)
        drv_recorded_enter(run, source, action->path, &error);
    if (error) {
        drv_run_fail(run, action->path, "read", from, action->source.path, &error);
        return;
    }
    g_autoptr(DrvEntry) destination = drv_storage_expect_inside(run->to, run->destination_root, action->path, &error)
                                          ? drv_storage_find(run->to, where, &error)
                                          : NULL;
    if (error) {
        drv_run_fail(run, action->path, "use", run->to, where, &error);
        return;
    }
    if (source && destination && !drv_run_check_open(run, source, &error)) {
        drv_run_fail(run, action->path, "read", from, action->source.path, &error);
        return;
    }
    Probe self = {{.run = run,
                   .reach = action->is_shallow ? DRV_REACH_ITSELF : DRV_REACH_TREE,
                   .provide = provide,
                   .may_be_missing = !destination || drv_directory_follows_sources(run)},
                  action->path,
                  action->source.path,
                  destination != NULL};
    DrvNameEntries sources = entries_of(source), destinations = entries_of(destination);
    if ((source || destination) && !drv_is_reserved(source ?: destination))
        drv_plan_name(&self.parent, action->path, &sources, &destinations);
}
