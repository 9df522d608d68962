#include "copy/commit/flush.h"

#include "copy/commit/private.h"
#include "copy/findings.h"

#define PERIOD (10 * DRV_SECOND)
#define CLOCK_SLACK (2 * DRV_NS_PER_SECOND) /* a file system's clock may be coarser than ours */

/* A failure stays with the store, for the last flush to report. */
static void flush_meanwhile(gpointer data)
{
    DrvRun *run = data;
    DrvJournal *journal = drv_recovery_begun_journal(run->committer->recovery);
    gint64 now = g_get_real_time() * 1000 - CLOCK_SLACK;

    if (journal && drv_storage_flush_changes(run->to, NULL))
        drv_journal_set_flushed(journal, now, NULL);
}

gboolean drv_flush_begin(DrvRun *run, GError **error)
{
    if (!drv_run_destination_can(run, DRV_CAP_WRITE_BACK))
        return TRUE;
    run->committer->unflushed_since = drv_recovery_unflushed_since(run->committer->recovery);
    run->committer->follows_unflushed_run = run->committer->unflushed_since != G_MAXINT64;
    /* If the power stayed on, what the dead run wrote will compare as equal, and may still be in memory alone. */
    if (run->committer->follows_unflushed_run && !drv_storage_flush_tree(run->to, run->destination_root, error))
        return drv_prefix(error, "%s: ", run->destination_root);
    run->committer->flusher = drv_ticker_new("flush", PERIOD, flush_meanwhile, run, error);
    return run->committer->flusher != NULL;
}

gboolean drv_flush(DrvRun *run)
{
    g_autoptr(GError) error = NULL;

    if (!drv_run_writes(run) || drv_storage_flush_changes(run->to, &error))
        return TRUE;
    if (run->committer->recovery)
        drv_recovery_keep(run->committer->recovery, NULL);
    g_prefix_error(&error, "%s: ", run->destination_root);
    drv_run_stop(run, &error);
    return FALSE;
}

void drv_flush_end(DrvRun *run)
{
    g_clear_pointer(&run->committer->flusher, drv_ticker_free);
    drv_flush(run);
}

gboolean drv_flush_is_in_doubt(const DrvRun *run, const DrvEntry *destination)
{
    return run->committer->follows_unflushed_run && destination->ctime >= run->committer->unflushed_since;
}
