#include "copy/engine.h"

#include "base/path.h"
#include "base/units.h"
#include "copy/attributes/preserve.h"
#include "copy/attributes/recorded.h"
#include "copy/plan/bulk/bulk.h"
#include "copy/commit/committer.h"
#include "copy/execute/directories.h"
#include "copy/execute/delete.h"
#include "copy/execute/move.h"
#include "copy/execute/success.h"
#include "copy/execute/worker.h"
#include "copy/limits.h"
#include "copy/plan/guards.h"
#include "copy/plan/lister.h"
#include "copy/plan/plan.h"
#include "copy/plan/probe.h"
#include "copy/plan/roots.h"
#include "copy/remote/remote.h"

#include <errno.h>

#define SPOOL_MEMORY (512 * DRV_KIB)

static void finish_queued(DrvRun *run)
{
    g_autoptr(GError) error = NULL;

    /* Workers that probe a selection give the listers work. */
    if ((run->spec->selection && !drv_pool_wait(run->workers, &error)) || !drv_pool_wait(run->listers, &error))
        drv_run_stop(run, &error);
    run->report->is_listed = TRUE;
    if (!drv_pool_wait(run->workers, &error))
        drv_run_stop(run, &error);
    drv_remote_run(run->remote);
}

static gboolean on_sibling(const DrvEntry *entry, gpointer run, G_GNUC_UNUSED GError **error)
{
    if (entry->type == DRV_ENTRY_FILE)
        drv_plan_sweep(run, entry->name, entry);
    return TRUE;
}

/* A job of one file has no directory of its own to list, or to make. */
static gboolean prepare_parent(DrvRun *run, GError **error)
{
    g_autofree char *parent = drv_path_parent(run->destination_root);

    if (drv_recovery_sweeps(run->commit.recovery) &&
        !drv_storage_list(run->to, parent, DRV_LIST_LINKS, on_sibling, run, NULL))
        run->commit.has_gaps = TRUE;
    if (!drv_storage_can(run->to, parent, DRV_CAP_DIRECTORIES))
        return TRUE;
    g_autoptr(DrvEntry) existing = drv_storage_stat(run->to, parent, NULL);
    return existing || drv_storage_mkdir(run->to, parent, error) ||
           drv_prefix(error, "cannot create %s%s: ", run->to->url, parent);
}

static gboolean start(DrvRun *run, GError **error)
{
    g_auto(DrvRoots) roots = {0};

    if (!drv_roots_find(&roots, run, error))
        return FALSE;
    if (run->bulk)
        return drv_bulk_start(run->bulk, &roots, error);
    if (!drv_recorded_begin(run, roots.source, "", roots.destination, error))
        return FALSE;
    if (drv_run_filter(run, "", roots.source, TRUE) != DRV_TAKE)
        return TRUE;
    if (drv_run_writes(run)) {
        if (!drv_committer_setup(run, error))
            return FALSE;
        if (roots.source->type == DRV_ENTRY_FILE && !prepare_parent(run, error))
            return FALSE;
    }
    DrvAction action = drv_action_new(DRV_ACTION_FILE, "", roots.source, roots.destination);
    if (!run->spec->selection)
        drv_plan_source(run, &action);
    else if (roots.destination)
        drv_plan_sweep(run, "", roots.destination);
    return !run->spec->selection || drv_probe_selection(run, error);
}

static gboolean replan(GBytes *item, gpointer run, GError **error)
{
    DrvAction action = drv_action_unpack(item);

    drv_plan_source(run, &action);
    return drv_proceed(error);
}

static gboolean list_as_failed(GBytes *item, gpointer run, G_GNUC_UNUSED GError **error)
{
    drv_run_list_failure(run, drv_action_unpack(item).path);
    return TRUE;
}

static void commit(DrvRun *run)
{
    /* A commit publishes success files last, and a bulk job's manifest lists them. They wait for any deletes too. */
    if ((run->commit.transaction || run->bulk) && !drv_delete_is_planned(run))
        drv_success_release(run);
    if (run->commit.recovery && !run->fatal && !run->commit.has_gaps)
        drv_recovery_discard_unwanted(run->commit.recovery);
    if (run->bulk && drv_run_writes(run) && !drv_run_has_errors(run))
        drv_bulk_call(run->bulk, run->spec->bulk->supplement);
    drv_committer_commit(run);
    drv_remote_clean_up(run->remote);
}

/* What waited for a delete has no counterpart any more, so planning it again deletes and defers nothing. */
static void delete_and_replace(DrvRun *run)
{
    g_autoptr(GError) error = NULL;

    if (!drv_spool_each(run->deferred.replacements, drv_delete_extras(run) ? replan : list_as_failed, run, &error))
        drv_run_stop(run, &error);
    finish_queued(run);
    drv_remote_clean_up(run->remote);
}

static void run_stages(DrvRun *run)
{
    g_autoptr(GError) error = NULL;

    if (!start(run, &error) && error)
        drv_run_stop(run, &error);
    finish_queued(run);
    if (!run->bulk) /* that planner has done so before the first transfer */
        drv_guard_listed(run);
    commit(run);
    delete_and_replace(run);
    drv_success_release(run);
    if (run->bulk && !run->fatal)
        drv_bulk_call(run->bulk, run->spec->bulk->conclude);
    drv_committer_end_journal(run); /* it may lie in the root, whose mtime is set next */
    drv_preserve_end(run);
    drv_move_delete_deferred(run);
    if (run->bulk && drv_run_moves(run) && drv_run_writes(run))
        drv_bulk_remove_emptied(run->bulk);
    if (!drv_run_emit_findings(run, &error))
        drv_run_stop(run, &error);
}

static void close_failed_list(DrvRun *run)
{
    g_autoptr(GError) error = NULL;

    if (run->fatal)
        drv_run_list_failure(run, ""); /* what was not reached is not known */
    if (run->failed_list && fclose(run->failed_list) != 0)
        run->failed_list_errno = errno;
    if (run->failed_list_errno) {
        drv_error_set_errno(&error, run->failed_list_errno, "cannot write %s", run->spec->failed_list);
        drv_run_stop(run, &error);
    }
}

gboolean drv_copy_run(const DrvCopySpec *spec, DrvReport *report, GError **error)
{
    const DrvLimits limits = drv_limits_of(spec);
    g_autoptr(DrvBudget) budget = drv_budget_new(limits.buffers);
    g_autoptr(GPtrArray) merged = g_ptr_array_new_with_free_func(g_free);
    DrvRun run = {
        .spec = spec,
        .report = report,
        .from = spec->source.storage,
        .source_root = g_strdup(spec->source.path),
        .to = spec->destination.storage,
        .equality = spec->existing.equality,
        .roots.merged = merged,
        .attributes.keep = spec->attributes.keep,
        .io = {limits.buffers, budget, .rate.bytes_per_second = spec->limits.bandwidth},
        .threads = limits.workers,
        .failed_list = spec->failed_list ? fopen(spec->failed_list, "we") : NULL,
    };

    DrvRunDeferred *later = &run.deferred;
    DrvSpool **spools[] = {
        &later->extra_files,        &later->extra_directories, &later->replacements,  &later->success_files,
        &later->failed_directories, &later->attributes,        &later->moved_sources, &later->events};

    if (spec->failed_list && !run.failed_list)
        return drv_fail(error, DRV_ERROR_FAILED, "cannot write %s: %s", spec->failed_list, g_strerror(errno));
    for (gsize i = 0; i < G_N_ELEMENTS(spools); i++)
        *spools[i] = drv_spool_new(SPOOL_MEMORY);
    run.attributes.directories = drv_directories_new();
    run.bulk = spec->bulk ? drv_bulk_new(&run) : NULL;
    run.listers = drv_pool_new("list", limits.listers, spec->bulk ? drv_bulk_list : drv_list_directory, &run);
    run.workers = drv_pool_new("copy", limits.workers, drv_worker_run, &run);
    run.remote = drv_remote_new(&run);
    run_stages(&run);
    g_clear_pointer(&run.remote, drv_remote_free);
    drv_committer_cleanup(&run);
    close_failed_list(&run);
    drv_pool_free(run.listers);
    drv_pool_free(run.workers);
    for (gsize i = 0; i < G_N_ELEMENTS(spools); i++)
        drv_spool_free(*spools[i]);
    g_clear_pointer(&run.bulk, drv_bulk_free);
    drv_directories_free(run.attributes.directories);
    g_free(run.source_root);
    g_free(run.destination_root);
    g_free(run.roots.destination_in_source);
    g_free(run.roots.source_in_destination);
    g_free(run.roots.destination_id);
    g_clear_pointer(&run.attributes.source_sidecar, drv_sidecar_free);
    g_clear_pointer(&run.attributes.destination_sidecar, drv_sidecar_free);
    if (drv_error_is(run.fatal, DRV_ERROR_CLASH))
        report->stopped_by = "same-name";
    return !run.fatal || drv_propagate(error, &run.fatal);
}
