#include "copy/commit/committer.h"

#include "copy/commit/commit.h"
#include "copy/commit/flush.h"
#include "copy/commit/private.h"
#include "copy/findings.h"
#include "copy/plan/bulk/bulk.h"

DrvCommitter *drv_committer_new(void)
{
    return g_new0(DrvCommitter, 1);
}

/* Only a task still has its journal here: that is the driver's to end. */
void drv_committer_free(DrvCommitter *self)
{
    g_clear_pointer(&self->recovery, drv_recovery_free_for_task);
    g_free(self);
}

static gboolean check_support(const DrvRun *run, GError **error)
{
    DrvCaps caps = drv_storage_caps(run->to, run->destination_root);

    if (run->spec->write.storage_class != DRV_CLASS_DEFAULT && !(caps & DRV_CAP_STORAGE_CLASSES))
        return drv_fail(error, DRV_ERROR_USAGE, "a storage class needs an object store as the destination");
    return !(run->spec->write.is_atomic && run->keep && (caps & DRV_CAP_ATTRIBUTES)) ||
           drv_fail(error, DRV_ERROR_USAGE, "a transaction can preserve attributes only on an object store");
}

static gboolean take_lock(DrvRun *run, GError **error)
{
    const DrvCopySpec *spec = run->spec;

    run->committer->lock = spec->lock;
    if (run->committer->lock || !(spec->write.is_atomic || (spec->bulk && spec->bulk->adds)))
        return TRUE;
    run->committer->locked_folder = drv_run_state_folder(run);
    run->committer->lock = drv_writer_lock_acquire(run->committer->locked_folder, error);
    return run->committer->lock || drv_prefix(error, "cannot lock %s%s: ", run->to->url, run->destination_root);
}

gboolean drv_committer_setup(DrvRun *run, GError **error)
{
    if (!check_support(run, error) || !take_lock(run, error))
        return FALSE;
    run->committer->recovery = drv_recovery_new(drv_run_state_folder(run), error);
    if (!run->committer->recovery)
        return drv_prefix(error, "cannot read the state of %s%s: ", run->to->url, run->destination_root);
    if (!drv_flush_begin(run, error) || !drv_commit_finish_inherited(run, error))
        return FALSE;
    run->committer->transaction = run->spec->write.is_atomic ? drv_commit_new(run, error) : NULL;
    return !*error;
}

void drv_committer_join(DrvRun *run, DrvRecovery *recovery)
{
    run->committer->recovery = recovery;
}

DrvRecovery *drv_committer_recovery(const DrvRun *run)
{
    return run->committer->recovery;
}

DrvCommit *drv_committer_transaction(const DrvRun *run)
{
    return run->committer->transaction;
}

DrvWriterLock *drv_committer_lock(const DrvRun *run)
{
    return run->committer->lock;
}

gboolean drv_committer_check(DrvRun *run, GError **error)
{
    if (run->committer->lock && !drv_writer_lock_check(run->committer->lock, error)) {
        if (drv_error_is(*error, DRV_ERROR_LOCKED))
            drv_error_recode(error, DRV_ERROR_UNREACHABLE);
        return FALSE;
    }
    if (run->task)
        return drv_task_confirm(run->task, error);
    return !run->committer->recovery || drv_recovery_check(run->committer->recovery, error);
}

void drv_committer_note_gap(DrvRun *run)
{
    run->committer->has_gaps = TRUE;
}

void drv_committer_discard_unwanted(DrvRun *run)
{
    if (run->committer->recovery && !drv_run_is_stopped(run) && !run->committer->has_gaps)
        drv_recovery_discard_unwanted(run->committer->recovery);
}

void drv_committer_commit(DrvRun *run)
{
    g_autoptr(DrvCommit) transaction = g_steal_pointer(&run->committer->transaction);
    g_autoptr(GError) error = NULL;

    if (transaction && drv_run_has_errors(run)) {
        run->report->files_copied = run->report->bytes_copied = run->report->bytes_resumed = 0;
        if (drv_proceed(&error))
            drv_error_set(&error, DRV_ERROR_FAILED, "nothing was published, because not every file could be copied");
    }
    if (error || (transaction && !drv_commit_execute(transaction, &error))) {
        run->report->is_unpublished = TRUE;
        drv_run_stop(run, &error);
    }
}

void drv_committer_end_journal(DrvRun *run)
{
    if (!run->committer->recovery)
        return;
    drv_flush_end(run);
    drv_recovery_end(g_steal_pointer(&run->committer->recovery), !drv_run_is_stopped(run) && !run->committer->has_gaps);
}

void drv_committer_cleanup(DrvRun *run)
{
    drv_committer_end_journal(run);
    if (!drv_run_is_stopped(run))
        drv_flush(run); /* the directories' attributes */
    if (run->committer->locked_folder)
        g_clear_pointer(&run->committer->lock, drv_writer_lock_release);
    g_clear_pointer(&run->committer->locked_folder, drv_state_folder_free);
}
