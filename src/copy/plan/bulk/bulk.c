/* The stages in their order. */
#include "copy/plan/bulk/private.h"

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "copy/attributes/preserve.h"
#include "copy/attributes/recorded.h"
#include "copy/commit/committer.h"
#include "copy/execute/directories.h"
#include "copy/execute/success.h"
#include "copy/plan/guards.h"
#include "copy/plan/roots.h"
#include "copy/remote/remote.h"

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

static gboolean plan(DrvBulk *self, const DrvRoots *roots, GError **error)
{
    DrvRun *run = self->run;

    if (self->spec->takes_named_only && roots->source->type != DRV_ENTRY_DIRECTORY)
        return drv_fail(error, DRV_ERROR_USAGE, "a list of paths needs a directory as the source");
    if ((self->spec->supply && !self->spec->supply(self, self->spec->data, error)) ||
        (run->spec->selection && !drv_selection_each(run->spec->selection, take_selected, self, error)))
        return FALSE;
    drv_bulk_list_source(self, roots->source);
    if (!await(run, run->listers, error) || !drv_bulk_name_files(self, error) ||
        !drv_bulk_list_destination(self, error) || !await(run, run->listers, error))
        return FALSE;
    run->report->is_listed = TRUE;
    drv_guard_listed(run);
    return drv_bulk_cut_groups(self, error) && drv_bulk_match_names(self, error) && !drv_run_is_stopped(run) &&
           may_go_on(self, error);
}

typedef struct {
    DrvPool *workers;
    guint64 count;
} Dispatch;

static gboolean dispatch(GBytes *item, gpointer data, GError **error)
{
    Dispatch *self = data;
    g_autofree char *key = g_strdup_printf("%016" G_GINT64_MODIFIER "x", self->count++);

    drv_pool_push(self->workers, key, &(GByteArray){(guint8 *)g_bytes_get_data(item, NULL), g_bytes_get_size(item)});
    return drv_proceed(error);
}

static gboolean work_through(DrvRun *run, DrvSpool *rows, GError **error)
{
    return drv_spool_each(rows, dispatch, &(Dispatch){run->workers, 0}, error) && await(run, run->workers, error);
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
    gboolean are_real = (drv_storage_caps(run->to, run->destination_root) & DRV_CAP_DIRECTORIES) != 0;

    if (!drv_run_writes(run))
        return TRUE;
    if (drv_directory_follows_sources(run) && !drv_directory_provide_path(run, "", run->source_root, &(guint32){0}))
        return drv_fail(error, DRV_ERROR_FAILED, "nothing was copied");
    if (!roots->destination && (are_real || is_idle) && !provide(run->to, run->destination_root, error))
        return FALSE;
    return !drv_run_moves(self->run) || is_idle || roots->source->type != DRV_ENTRY_DIRECTORY ||
           drv_storage_caps(run->from, run->source_root) & DRV_CAP_DIRECTORIES ||
           provide(run->from, run->source_root, error);
}

static gboolean transfer(DrvBulk *self, GError **error)
{
    DrvRun *run = self->run;

    if (!work_through(run, self->directories, error) || !work_through(run, self->queue, error))
        return FALSE;
    drv_remote_run(run->remote);
    drv_success_release(run);
    if (drv_run_is_stopped(run) || !drv_run_writes(run))
        return !drv_run_is_stopped(run);
    if (!run->commit.has_gaps)
        drv_recovery_discard_unwanted(run->commit.recovery);
    if (self->spec->supplement && !drv_run_has_errors(run) && !self->spec->supplement(run, self->spec->data, error))
        return FALSE;
    drv_committer_commit(run);
    drv_preserve_end(run, (guint)MIN(run->spec->limits.workers, G_MAXUINT));
    return !drv_run_is_stopped(run);
}

/* Deepest first. One that still holds something stays. */
static gboolean remove_emptied(DrvBulk *self, GError **error)
{
    DrvRun *run = self->run;

    while (drv_run_moves(self->run) && drv_run_writes(run) && drv_spool_count(self->folders) > 0 &&
           !drv_run_has_errors(run)) {
        g_autoptr(GBytes) item = drv_spool_pop_last(self->folders, error);
        if (!item)
            return FALSE;
        const char *folder = drv_bulk_row_unpack(item).path;
        g_autofree char *path = drv_path_join(run->source_root, folder);
        g_autoptr(GError) local = NULL;
        if (drv_storage_remove(run->from, path, DRV_ENTRY_DIRECTORY, &local))
            run->report->directories_deleted++;
        else if (!drv_error_is(local, DRV_ERROR_EXISTS))
            drv_run_fail(run, folder, "delete", run->from, path, &local);
    }
    return TRUE;
}

static void widen_roots_of_file(DrvBulk *self, const DrvEntry *source)
{
    DrvRun *run = self->run;
    g_autofree char *source_file = run->source_root, *destination_file = run->destination_root;

    if (!g_str_equal(drv_path_name(destination_file), source->name))
        self->only_name = g_strdup(drv_path_name(destination_file));
    run->source_root = drv_path_parent(source_file);
    run->destination_root = drv_path_parent(destination_file);
}

/* FALSE without an error: the run has been stopped already. */
static gboolean run_stages(DrvBulk *self, GError **error)
{
    DrvRun *run = self->run;
    g_auto(DrvRoots) roots = {0};

    if (!drv_roots_find(&roots, run, error) || !drv_recorded_begin(run, roots.source, roots.destination, error))
        return FALSE;
    if (roots.source->type == DRV_ENTRY_FILE)
        widen_roots_of_file(self, roots.source);
    return (!drv_run_writes(run) || drv_committer_setup(run, DRV_ENTRY_DIRECTORY, error)) &&
           plan(self, &roots, error) && provide_roots(self, &roots, error) && transfer(self, error) &&
           remove_emptied(self, error) && (!self->spec->conclude || self->spec->conclude(run, self->spec->data, error));
}

void drv_bulk_run(DrvRun *run)
{
    DrvBulk self = {.run = run, .spec = run->spec->bulk, .roster = -1};
    DrvSpool **spools[] = {&self.sources, &self.folders,     &self.groups, &self.stems,
                           &self.names,   &self.directories, &self.queue};
    g_autoptr(GError) error = NULL;

    for (gsize i = 0; i < G_N_ELEMENTS(spools); i++)
        *spools[i] = drv_spool_new(SPOOL_MEMORY);
    run->bulk = &self;
    if (!run_stages(&self, &error) && error)
        drv_run_stop(run, &error);
    drv_pool_wait(run->listers, NULL);
    drv_pool_wait(run->workers, NULL);
    drv_committer_commit(run); /* after a stop, to discard it */
    drv_remote_clean_up(run->remote);
    if (!drv_run_emit_findings(run, &error))
        drv_run_stop(run, &error);
    for (gsize i = 0; i < G_N_ELEMENTS(spools); i++)
        drv_spool_free(*spools[i]);
    run->bulk = NULL;
    drv_fd_close(self.roster);
    g_free(self.only_name);
}
