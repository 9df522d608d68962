/* The stages in their order. */
#include "copy/plan/bulk/private.h"

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "copy/attributes/recorded.h"
#include "copy/commit/committer.h"
#include "copy/execute/directories.h"
#include "copy/execute/move.h"
#include "copy/findings.h"
#include "copy/plan/guards.h"

#define SPOOL_MEMORY (512 * DRV_KIB)

static gboolean await(DrvRun *run, DrvPool *pool, GError **error)
{
    return drv_pool_wait(pool, error) && !drv_run_is_stopped(run);
}

/* With a gap in the listing, a group would have other members than it should, and a transaction could not be whole. */
static gboolean may_go_on(const DrvBulk *self, GError **error)
{
    gboolean needs_all = self->run->spec->write.is_atomic || self->spec->joins;

    return (!self->is_refused && !(needs_all && self->run->report->errors > 0)) ||
           drv_fail(error, DRV_ERROR_FAILED, "nothing was %s", drv_run_compares(self->run) ? "compared" : "copied");
}

static gboolean take_selected(const char *path, G_GNUC_UNUSED DrvReach reach, G_GNUC_UNUSED const char *source,
                              gpointer self, GError **error)
{
    drv_bulk_take(self, path);
    return drv_proceed(error);
}

static gboolean list_sources(DrvBulk *self, const DrvEntry *root, GError **error)
{
    DrvRun *run = self->run;

    if (self->spec->takes_named_only && root->type != DRV_ENTRY_DIRECTORY)
        return drv_fail(error, DRV_ERROR_USAGE, "a list of paths needs a directory as the source");
    if (self->spec->supply && !self->spec->supply(self, self->spec->data, error))
        return FALSE;
    if (run->spec->selection && !drv_selection_each(run->spec->selection, take_selected, self, error))
        return FALSE;
    drv_bulk_list_source(self, root);
    return await(run, run->listers, error);
}

static gboolean plan(DrvBulk *self, const DrvRoots *roots, GError **error)
{
    DrvRun *run = self->run;

    if (!list_sources(self, roots->source, error) || !drv_bulk_name_files(self, error))
        return FALSE;
    if (!drv_bulk_list_destination(self, error) || !await(run, run->listers, error))
        return FALSE;
    run->report->is_listed = TRUE;
    if (!drv_bulk_cut_groups(self, error) || !drv_bulk_match_names(self, error) || !await(run, run->listers, error))
        return FALSE;
    drv_guard_listed(run);
    return !drv_run_is_stopped(run) && may_go_on(self, error);
}

static gboolean provide(DrvStorage *storage, const char *path, GError **error)
{
    return drv_storage_mkdir(storage, path, error) || drv_prefix(error, "cannot create %s%s: ", storage->url, path);
}

/* On an object store, a directory lasts only while something is in it, or it has a marker. */
static gboolean provide_roots(const DrvBulk *self, const DrvRoots *roots, GError **error)
{
    DrvRun *run = self->run;
    gboolean is_idle = drv_spool_count(self->queue) + drv_spool_count(self->directories) == 0;

    if (drv_directory_follows_sources(run) && !drv_directory_provide_path(run, "", run->source_root, &(guint32){0}))
        return drv_fail(error, DRV_ERROR_FAILED, "nothing was %s", drv_run_compares(run) ? "compared" : "copied");
    if (!drv_run_writes(run))
        return TRUE;
    gboolean needs_root = drv_run_destination_can(run, DRV_CAP_DIRECTORIES)
                              ? !roots->destination
                              : is_idle && (!roots->destination || run->spec->deletes.is_on);
    if (needs_root && !provide(run->to, run->destination_root, error))
        return FALSE;
    gboolean empties_source = drv_run_moves(run) && !is_idle && roots->source->type == DRV_ENTRY_DIRECTORY;
    return !empties_source || drv_storage_can(run->from, run->source_root, DRV_CAP_DIRECTORIES) ||
           provide(run->from, run->source_root, error);
}

/* A job of one file takes the two directories as its roots, since the file's name may change. */
static gboolean begin_with_file(DrvBulk *self, const DrvEntry *source, GError **error)
{
    DrvRun *run = self->run;
    g_autofree char *source_file = run->source_root, *destination_file = run->destination_root;

    if (!g_str_equal(drv_path_name(destination_file), source->name))
        self->only_name = g_strdup(drv_path_name(destination_file));
    run->source_root = drv_path_parent(source_file);
    run->destination_root = drv_path_parent(destination_file);
    g_autoptr(DrvEntry) parent = run->keep ? drv_storage_stat(run->to, run->destination_root, NULL) : NULL;
    return drv_recorded_begin(run, source, source->name, parent, error);
}

gboolean drv_bulk_start(DrvBulk *self, DrvRoots *roots, GError **error)
{
    DrvRun *run = self->run;

    if (roots->source->type == DRV_ENTRY_FILE ? !begin_with_file(self, roots->source, error)
                                              : !drv_recorded_begin(run, roots->source, "", roots->destination, error))
        return FALSE;
    if (drv_run_writes(run) && !drv_committer_setup(run, error))
        return FALSE;
    if (!plan(self, roots, error) || !provide_roots(self, roots, error))
        return FALSE;
    if (!drv_pool_push_all(run->workers, self->directories, error) || !await(run, run->workers, error))
        return FALSE;
    return drv_pool_push_all(run->workers, self->queue, error);
}

void drv_bulk_call(DrvBulk *self, DrvBulkHook hook)
{
    g_autoptr(GError) error = NULL;

    if (hook && !hook(self->run, self->spec->data, &error))
        drv_run_stop(self->run, &error);
}

/* One that still holds something stays. */
static void remove_if_empty(GBytes *item, gpointer run)
{
    if (!drv_run_has_errors(run))
        drv_move_remove_directory(run, drv_action_unpack(item).path);
}

typedef struct {
    DrvRun *run;
    DrvSpool *spool;
} ByDepth;

static gboolean order_by_depth(GBytes *item, gpointer data, GError **error)
{
    const ByDepth *self = data;
    const DrvAction action = drv_action_new(DRV_ACTION_DIRECTORY, drv_bulk_row_unpack(item).path, NULL, NULL);

    drv_run_defer_by_depth(self->run, self->spool, &action);
    return drv_proceed(error);
}

void drv_bulk_remove_emptied(DrvBulk *self)
{
    DrvRun *run = self->run;
    g_autoptr(DrvSpool) folders = drv_spool_new(SPOOL_MEMORY);
    g_autoptr(DrvPool) pool = drv_pool_new("delete", run->threads, remove_if_empty, run);
    g_autoptr(GError) error = NULL;

    if (drv_run_has_errors(run))
        return;
    if (!drv_spool_each(self->folders, order_by_depth, &(ByDepth){run, folders}, &error) ||
        !drv_run_by_depth(folders, pool, &error))
        drv_run_stop(run, &error);
    drv_move_end_directories(run);
}

#define SPOOLS(self)                                                                                                   \
    {                                                                                                                  \
        &(self)->sources, &(self)->folders, &(self)->groups, &(self)->stems, &(self)->names, &(self)->directories,     \
            &(self)->queue                                                                                             \
    }

DrvBulk *drv_bulk_new(DrvRun *run)
{
    DrvBulk *self = DRV_NEW(DrvBulk, .run = run, .spec = run->spec->bulk, .members.file = -1);
    DrvSpool **spools[] = SPOOLS(self);

    for (gsize i = 0; i < G_N_ELEMENTS(spools); i++)
        *spools[i] = drv_spool_new(SPOOL_MEMORY);
    return self;
}

void drv_bulk_free(DrvBulk *self)
{
    DrvSpool **spools[] = SPOOLS(self);

    for (gsize i = 0; i < G_N_ELEMENTS(spools); i++)
        drv_spool_free(*spools[i]);
    drv_fd_close(self->members.file);
    g_free(self->only_name);
    g_free(self);
}
