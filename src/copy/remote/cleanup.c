/* What killed or repeated attempts leave has this run's id, so no later run would take it for a dead run's. */
#include "copy/remote/private.h"

#include "base/path.h"
#include "copy/commit/committer.h"
#include "copy/findings.h"
#include "state/names.h"

#define THREADS 32
#define MAX_RECENT 1000

void drv_remote_note_output(DrvRemote *self, const char *path)
{
    DrvRun *run = self->run;
    g_autofree char *output = drv_run_destination(run, path);
    g_autofree char *directory = drv_path_parent(output);

    g_autoptr(GError) error = NULL;

    if (drv_storage_can(run->to, output, DRV_CAP_DIRECT_WRITE))
        return;
    DRV_GUARD(&self->mutex);
    if (g_hash_table_size(self->recent) == MAX_RECENT)
        g_hash_table_remove_all(self->recent);
    if (g_hash_table_add(self->recent, g_strdup(directory)) &&
        !drv_spool_put_text(self->directories, directory, directory, &error))
        drv_run_stop(run, &error);
}

static gboolean remove_if_ours(const DrvEntry *entry, gpointer data, GError **error)
{
    DrvRun *run = data;
    char run_id[DRV_RUN_ID_LENGTH + 1];
    DrvTempKind kind = DRV_TEMP_PLAIN;

    if (entry->type != DRV_ENTRY_FILE || !drv_temp_name_parse(entry->name, &kind, run_id))
        return TRUE;
    if (!g_str_equal(run_id, drv_recovery_run_id(drv_committer_recovery(run))))
        return TRUE;
    return drv_committer_check(run, error) && drv_storage_remove(run->to, entry->path, DRV_ENTRY_FILE, error);
}

static void sweep(GBytes *item, gpointer data)
{
    DrvRun *run = data;
    g_autoptr(GError) error = NULL;

    DRV_GRACE_SCOPE();
    if (!drv_storage_list(run->to, g_bytes_get_data(item, NULL), DRV_LIST_LINKS, remove_if_ours, run, &error) &&
        !drv_error_is_absence(error))
        drv_recovery_keep(drv_committer_recovery(run), NULL);
}

/* After a cancel a pool starts nothing, and the rest is left to the next run. */
void drv_remote_clean_up(DrvRemote *self)
{
    DrvRecovery *recovery = self ? drv_committer_recovery(self->run) : NULL;

    if (!recovery || !self->actions || drv_recovery_has_remains(recovery))
        return;
    if (!self->has_remains && !drv_yarn_lost_attempts(self->yarn))
        return;
    g_autoptr(DrvPool) pool = drv_pool_new("sweep", MIN(self->run->threads, THREADS), sweep, self->run);
    DRV_GRACE_SCOPE();
    drv_recovery_discard_abandoned(recovery);
    if (!drv_pool_push_all(pool, self->directories, NULL) || !drv_pool_wait(pool, NULL) ||
        !drv_spool_clear(self->directories, NULL))
        drv_recovery_keep(recovery, NULL);
    g_hash_table_remove_all(self->recent);
}
