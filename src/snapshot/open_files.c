#include "snapshot/open_files.h"

#include "base/path.h"
#include "base/thread.h"
#include "base/units.h"
#include "copy/engine.h"
#include "copy/walk.h"
#include "state/names.h"
#include "storage/cluster.h"

struct DrvOpenFiles {
    DrvLocation root; /* borrowed */
    DrvCopyHooks hooks;
    gboolean were_walked;

    DrvMutex mutex;
    DrvSpool *paths;  /* relative ones */
    DrvSpool *copied; /* those of them that are counted already */
};

static gboolean put_path(DrvOpenFiles *self, DrvSpool *spool, const char *path, GError **error)
{
    DRV_GUARD(&self->mutex);
    return drv_spool_put_text(spool, path, path, error);
}

static gboolean has_path(DrvOpenFiles *self, DrvSpool *spool, const char *path)
{
    g_autoptr(GBytes) item = NULL;

    DRV_GUARD(&self->mutex);
    return drv_spool_get(spool, path, strlen(path), &item, NULL) && item;
}

static DrvVerdict judge(const DrvOpenFiles *self, const DrvEntry *entry, GError **error)
{
    const char *path = drv_path_below(self->root.path, entry->path);

    if (drv_is_reserved(entry) || drv_path_is_reserved(path))
        return DRV_LEAVE_OUT;
    return self->hooks.filter ? self->hooks.filter(path, entry, TRUE, self->hooks.data, error) : DRV_TAKE;
}

static gboolean add_file(const char *path, gpointer data, GError **error)
{
    DrvOpenFiles *self = data;
    const DrvEntry entry = {.path = path, .name = drv_path_name(path), .type = DRV_ENTRY_FILE};

    return judge(self, &entry, error) == DRV_TAKE
               ? put_path(self, self->paths, drv_path_below(self->root.path, path), error)
               : !*error;
}

static gboolean on_entry(G_GNUC_UNUSED const char *path, const DrvEntry *entry, G_GNUC_UNUSED gpointer state,
                         gpointer self, GError **error)
{
    if (entry->flags & DRV_IS_OPEN)
        return add_file(entry->path, self, error);
    return entry->type == DRV_ENTRY_DIRECTORY && judge(self, entry, error) != DRV_LEAVE_OUT;
}

/* The tree is live, so a directory may be gone. One that the user may not list fails the copy by itself. */
static gboolean list_tree(DrvOpenFiles *self, const DrvResourceLimits *limits, GError **error)
{
    const DrvWalk walk = {DRV_LIST_OPEN_FILES, limits->workers, limits->memory, .on_entry = on_entry, .data = self};

    self->were_walked = TRUE;
    return drv_walk_tree(&walk, &(DrvEntry){.path = self->root.path, .storage = self->root.storage}, error);
}

DrvOpenFiles *drv_open_files_find(const DrvCopySpec *spec, GError **error)
{
    g_autoptr(DrvOpenFiles) self = DRV_NEW(DrvOpenFiles, spec->source, spec->hooks, .paths = drv_spool_new(DRV_MIB),
                                           .copied = drv_spool_new(DRV_MIB));
    g_autoptr(GError) failure = NULL;

    if (drv_cluster_list_open_files(self->root.storage, self->root.path, add_file, self, &failure))
        return g_steal_pointer(&self);
    if (drv_error_is(failure, DRV_ERROR_UNREACHABLE) || drv_error_is(failure, DRV_ERROR_CANCELLED))
        return drv_propagate_null(error, &failure);
    drv_debug("listing the source to find its open files: %s", failure->message);
    return list_tree(self, &spec->limits, error) ? g_steal_pointer(&self) : NULL;
}

void drv_open_files_free(DrvOpenFiles *self)
{
    drv_spool_free(self->paths);
    drv_spool_free(self->copied);
    g_free(self);
}

typedef struct {
    DrvOpenFiles *files;
    DrvReport *report;
    gboolean are_errors;
    const char *snapshot;
} Use;

static gboolean report_one(GBytes *item, gpointer data, GError **error)
{
    const Use *self = data;
    const char *path = g_bytes_get_data(item, NULL);
    g_autofree char *where = drv_path_join(self->files->root.path, path);
    g_autoptr(GError) problem = NULL;

    drv_error_set(&problem, DRV_ERROR_CHANGED, "%s%s is open for writing", self->files->root.storage->url, where);
    self->report->files_open++;
    if (self->are_errors)
        drv_report_error(self->report, path, problem);
    else
        drv_warn("%s", problem->message);
    return drv_proceed(error);
}

gboolean drv_open_files_report(DrvOpenFiles *self, gboolean are_errors, DrvReport *report, GError **error)
{
    if (!drv_spool_each(self->paths, report_one, &(Use){self, report, are_errors, NULL}, error))
        return FALSE;
    return !are_errors || drv_spool_count(self->paths) == 0 ||
           drv_fail(error, DRV_ERROR_FAILED, "the source has files that are open for writing");
}

void drv_open_files_note_copied(DrvOpenFiles *self, const char *path)
{
    if (has_path(self, self->paths, path))
        put_path(self, self->copied, path, NULL);
}

static gboolean select_path(GBytes *item, gpointer selection, GError **error)
{
    return drv_selection_add(selection, g_bytes_get_data(item, NULL), DRV_REACH_ITSELF, NULL, error);
}

/* Only the very file that the snapshot has: the next diff would take another one of that name for it. */
static DrvVerdict take_same_file(const char *path, const DrvEntry *entry, gboolean is_source, gpointer data,
                                 GError **error)
{
    const Use *self = data;
    g_autofree char *where = drv_path_join(self->snapshot, path);
    g_autoptr(DrvEntry) then = is_source ? drv_storage_find(entry->storage, where, error) : NULL;

    return then && then->type == DRV_ENTRY_FILE && g_str_equal(then->version, entry->version) ? DRV_TAKE
                                                                                              : DRV_LEAVE_OUT;
}

static void count_file(const DrvOutcome *outcome, gpointer data)
{
    const Use *self = data;

    if (outcome->status == DRV_COPIED && !has_path(self->files, self->files->copied, outcome->path))
        self->report->files_copied++;
    if (outcome->status == DRV_FAILED || outcome->was_open)
        self->report->files_open++;
}

static void pass_on(const DrvEvent *event, gpointer data)
{
    const DrvReport *report = data;

    if (event->type == DRV_EVENT_ERROR)
        drv_warn("%s was open for writing, and stays as the snapshot has it: %s", event->path, event->message);
    else
        report->event(event, report->data);
}

gboolean drv_open_files_copy(DrvOpenFiles *self, const DrvCopySpec *spec, const char *snapshot, DrvReport *report,
                             GError **error)
{
    if (drv_spool_count(self->paths) == 0)
        return TRUE;
    g_autoptr(DrvSelection) selection = drv_selection_new();
    DrvReport own = {.event = pass_on, .data = report, .rows = report->rows};
    DrvCopySpec live = *spec;

    live.selection = selection;
    live.hooks =
        (DrvCopyHooks){.filter = take_same_file, .on_file = count_file, .data = &(Use){self, report, FALSE, snapshot}};
    /* No append: the run that finishes a killed one skips this step, and would leave the copy open in its snapshot. */
    live.existing = (DrvExistingRules){DRV_EQUAL_BY_SIZE, DRV_EXISTING_REPLACE};
    live.deletes.is_on = TRUE; /* so that a file that is gone is no failure; the filter lets nothing be deleted */
    live.failed_list = NULL;
    live.yarn = NULL;
    gboolean ok = drv_spool_each(self->paths, select_path, selection, error) && drv_copy_run(&live, &own, error);
    report->bytes_copied += own.bytes_copied;
    return ok;
}

gboolean drv_open_files_each(DrvOpenFiles *self, DrvSpoolVisit visit, gpointer data, GError **error)
{
    return drv_spool_each(self->paths, visit, data, error);
}

gboolean drv_open_files_were_walked(const DrvOpenFiles *self)
{
    return self->were_walked;
}
