#include "copy/commit/committer.h"

#include "copy/commit/commit.h"
#include "copy/commit/flush.h"
#include "copy/plan/bulk/bulk.h"

static gboolean check_support(const DrvRun *run, GError **error)
{
    DrvCaps caps = drv_storage_caps(run->to, run->destination_root);

    if (run->spec->write.storage_class != DRV_CLASS_DEFAULT && !(caps & DRV_CAP_STORAGE_CLASSES))
        return drv_fail(error, DRV_ERROR_USAGE, "a storage class needs an object store as the destination");
    return !(run->spec->write.is_atomic && run->attributes.keep && (caps & DRV_CAP_ATTRIBUTES)) ||
           drv_fail(error, DRV_ERROR_USAGE, "a transaction can preserve attributes only on an object store");
}

static gboolean take_lock(DrvRun *run, GError **error)
{
    const DrvCopySpec *spec = run->spec;

    run->commit.lock = spec->lock;
    if (run->commit.lock || !(spec->write.is_atomic || (spec->bulk && spec->bulk->adds)))
        return TRUE;
    run->commit.locked_folder = drv_run_state_folder(run);
    run->commit.lock = drv_writer_lock_acquire(run->commit.locked_folder, error);
    return run->commit.lock || drv_prefix(error, "cannot lock %s%s: ", run->to->url, run->destination_root);
}

gboolean drv_committer_setup(DrvRun *run, GError **error)
{
    if (!check_support(run, error) || !take_lock(run, error))
        return FALSE;
    run->commit.recovery = drv_recovery_new(drv_run_state_folder(run), error);
    if (!run->commit.recovery)
        return drv_prefix(error, "cannot read the state of %s%s: ", run->to->url, run->destination_root);
    if (!drv_flush_begin(run, error) || !drv_commit_finish_inherited(run, error))
        return FALSE;
    run->commit.transaction = run->spec->write.is_atomic ? drv_commit_new(run, error) : NULL;
    return !*error;
}

void drv_committer_commit(DrvRun *run)
{
    g_autoptr(DrvCommit) transaction = g_steal_pointer(&run->commit.transaction);
    g_autoptr(GError) error = NULL;

    if (transaction && drv_run_has_errors(run)) {
        run->report->files_copied = run->report->bytes_copied = run->report->bytes_resumed = 0;
        if (drv_proceed(&error))
            drv_error_set(&error, DRV_ERROR_FAILED, "nothing was published, because not every file could be copied");
    }
    if (error || (transaction && !drv_commit_execute(transaction, &error)))
        drv_run_stop(run, &error);
}

void drv_committer_end_journal(DrvRun *run)
{
    if (!run->commit.recovery)
        return;
    drv_flush_end(run);
    drv_recovery_end(g_steal_pointer(&run->commit.recovery), !run->fatal && !run->commit.has_gaps);
}

void drv_committer_cleanup(DrvRun *run)
{
    drv_committer_end_journal(run);
    if (!run->fatal)
        drv_flush(run); /* the directories' attributes */
    if (run->commit.locked_folder)
        g_clear_pointer(&run->commit.lock, drv_writer_lock_release);
    g_clear_pointer(&run->commit.locked_folder, drv_state_folder_free);
}
