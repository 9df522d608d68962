#include "copy/engine.h"

#include "base/path.h"
#include "copy/attributes/preserve.h"
#include "copy/attributes/recorded.h"
#include "copy/findings.h"
#include "copy/plan/bulk/bulk.h"
#include "copy/commit/committer.h"
#include "copy/execute/copy_record.h"
#include "copy/execute/directories.h"
#include "copy/execute/delete.h"
#include "copy/execute/move.h"
#include "copy/execute/success.h"
#include "copy/execute/worker.h"
#include "copy/plan/guards.h"
#include "copy/plan/lister.h"
#include "copy/plan/plan.h"
#include "copy/plan/probe.h"
#include "copy/plan/roots.h"
#include "copy/remote/remote.h"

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
    drv_move_delete_waiting(run);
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

    if (drv_recovery_sweeps(drv_committer_recovery(run)) &&
        !drv_storage_list(run->to, parent, DRV_LIST_LINKS, on_sibling, run, NULL))
        drv_committer_note_gap(run);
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
    run->report->is_of_tree = roots.source->type == DRV_ENTRY_DIRECTORY;
    /* The destination of a move also holds what earlier runs have moved. */
    run->report->lists_all |= run->report->is_of_tree && !run->spec->selection && !drv_run_moves(run);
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
    drv_success_release_logs(run); /* before the deletes, which may take what a table's older versions need */
    /* A commit publishes success files last, and a bulk job's manifest lists them. They wait for any deletes too. */
    if ((drv_committer_transaction(run) || run->bulk) && !drv_delete_is_planned(run))
        drv_success_release(run);
    drv_committer_discard_unwanted(run);
    if (run->bulk && drv_run_writes(run) && !drv_run_has_errors(run))
        drv_bulk_call(run->bulk, run->spec->bulk->supplement);
    drv_committer_commit(run);
    drv_remote_clean_up(run->remote);
}

/* What waited for a delete has no counterpart any more, so planning it again deletes and defers nothing. */
static void delete_and_replace(DrvRun *run)
{
    g_autoptr(GError) error = NULL;

    if (!drv_delete_each_replacement(run, drv_delete_extras(run) ? replan : list_as_failed, &error))
        drv_run_stop(run, &error);
    finish_queued(run);
    drv_remote_clean_up(run->remote);
}

/* All that destroys comes late, and only after success: deletes after the copies, and a move's sources after its
 * attributes. _SUCCESS files follow the deletes, and directories get their times once nothing more changes in them. */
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
    if (run->bulk && !drv_run_is_stopped(run))
        drv_bulk_call(run->bulk, run->spec->bulk->conclude);
    drv_copy_record_save(run);
    drv_committer_end_journal(run); /* it may lie in the root, whose mtime is set next */
    drv_preserve_end(run);
    drv_move_delete_deferred(run);
    if (run->bulk && drv_run_moves(run) && drv_run_writes(run))
        drv_bulk_remove_emptied(run->bulk);
    if (!drv_run_emit_findings(run, &error))
        drv_run_stop(run, &error);
}

static gboolean run_spec(const DrvCopySpec *spec, DrvReport *report, GError **error)
{
    g_auto(DrvRun) run = {spec,
                          report,
                          spec->source.storage,
                          spec->destination.storage,
                          g_strdup(spec->source.path),
                          .keep = spec->attributes.keep};

    if (spec->bulk)
        drv_run_init(&run, drv_bulk_list, drv_bulk_listing_memory, drv_worker_run);
    else
        drv_run_init(&run, drv_list_directory, drv_list_directory_memory, drv_worker_run);
    if (!drv_findings_begin(&run, error))
        return FALSE;
    run.bulk = spec->bulk ? drv_bulk_new(&run) : NULL;
    run.remote = drv_remote_new(&run);
    run_stages(&run);
    g_clear_pointer(&run.remote, drv_remote_free);
    drv_committer_cleanup(&run);
    g_clear_pointer(&run.bulk, drv_bulk_free);
    return drv_findings_end(&run, error);
}

/* A report needs the checksums of unchanged files too. */
gboolean drv_copy_run(const DrvCopySpec *spec, DrvReport *report, GError **error)
{
    DrvCopySpec strict = *spec;

    if (drv_report_wants_rows(report) && spec->existing.equality == DRV_EQUAL_BY_MTIME)
        strict.existing.equality = DRV_EQUAL_BY_CHECKSUM;
    return run_spec(&strict, report, error);
}
