#include "hbase/restore/restore.h"

#include "base/failpoint.h"
#include "backup/calendar.h"
#include "hbase/backup/catalog.h"
#include "hbase/restore/restore_rows.h"
#include "hbase/restore/restore_target.h"
#include "hbase/backup/shrink.h"
#include "hbase/report_rows.h"

/* A damaged backup is never passed over: an older one would be a wrong answer that looks right. */
static const char *choose_backup(const DrvRestoreSpec *spec, DrvRepository *repo, GError **error)
{
    for (guint i = repo->ids->len; i-- > 0;) {
        const char *id = repo->ids->pdata[i];
        if (spec->id ? !g_str_equal(id, spec->id) : drv_backup_id_time(id) > spec->at)
            continue;
        const DrvBackupManifest *manifest = drv_repository_load(repo, id, NULL);
        if (spec->id || !manifest || manifest->finished <= spec->at)
            return id;
    }
    g_autofree char *time = drv_time_format(spec->at);
    drv_error_set(error, DRV_ERROR_NOT_FOUND, spec->id ? "there is no backup %s" : "no backup had finished by %s",
                  spec->id ?: time);
    return drv_hint_null(error, "drover hbase list shows the backups");
}

static gboolean restore_to_export(const DrvRestoreSpec *spec, const DrvRestoreRows *restore, GError **error)
{
    g_auto(DrvLocation) place = {0};

    return drv_location_open(&place, spec->export_url, DRV_BARE_IS_LOCAL, restore->job->conf, error) &&
           drv_catalog_check_files(restore->job, restore->chain, FALSE, error) &&
           drv_restore_rows_into_export(restore, &place, error);
}

/* A restore of several tables may have finished some before it was killed. `*error` is the refusal of one with rows. */
static gboolean is_restored_already(const DrvRestoreTarget *target, DrvRestoreRows *restore, GError **error)
{
    if (!drv_error_is(*error, DRV_ERROR_EXISTS) || !drv_restore_target_expect_finished(target->schema, NULL))
        return FALSE;
    gboolean shows_a_row = FALSE;
    restore->schema = target->schema;
    if (!drv_restore_rows_verify(restore, target->table, &shows_a_row, NULL) ||
        (!shows_a_row && target->manifest->rows > 0))
        return FALSE;
    g_clear_error(error);
    drv_warn("the table %s already equals the backup, and is left as it is", target->table->name);
    return TRUE;
}

/* A table that its TTL has emptied is finished all the same: it can be used, and restored into again. */
static gboolean fill_table(DrvRestoreTarget *target, const DrvRestoreRows *restore, GError **error)
{
    gboolean shows_a_row = FALSE;

    if (!drv_restore_target_begin(target, error) || !drv_failpoint("hbase-created", error))
        return FALSE;
    if (!drv_restore_rows_into_table(restore, target->table, error) || !drv_failpoint("hbase-restored", error))
        return FALSE;
    if (!drv_restore_rows_verify(restore, target->table, &shows_a_row, error) ||
        !drv_failpoint("hbase-committing", error))
        return FALSE;
    if (!drv_restore_target_finish(target, error))
        return FALSE;
    if (shows_a_row || target->manifest->rows == 0)
        return TRUE;
    drv_error_set(error, DRV_ERROR_FAILED,
                  "the table %s shows none of the %" G_GUINT64_FORMAT " rows: all their cells are past their TTL",
                  target->table->name, target->manifest->rows);
    return drv_hint(error, "to see them, restore with --drop-ttl");
}

static gboolean restore_to_table(const DrvRestoreSpec *spec, const char *name, DrvRestoreRows *restore, GError **error)
{
    DrvHbaseJob *job = restore->job;
    g_autofree char *table = drv_table_name_parse(name, error);

    if (!table)
        return FALSE;
    g_auto(DrvRestoreTarget) target = {.table = drv_hbase_table_new(job->hbase, table),
                                       .manifest = restore->chain->pdata[restore->chain->len - 1],
                                       .drops_ttl = restore->drops_ttl,
                                       .with_coprocessors = spec->with_coprocessors,
                                       .with_replication = spec->with_replication};
    if (!drv_restore_target_inspect(&target, error))
        return !drv_selector_is_single(spec->selector) && is_restored_already(&target, restore, error);
    if (!drv_catalog_check_files(job, restore->chain, FALSE, error))
        return FALSE;
    if (job->dry_run)
        return TRUE;
    /* The files may have taken hours to read, in which an application could have begun to use an empty table. */
    if (target.state == DRV_TARGET_EMPTY && !drv_restore_target_expect_empty(&target, error))
        return FALSE;
    restore->schema = target.schema;
    return fill_table(&target, restore, error);
}

/* Of several tables, one that was dropped on purpose stays so, unless an earlier time is asked for. */
static gboolean is_left_dropped(DrvReport *report, const DrvRestoreSpec *spec, const DrvRepository *repo)
{
    if (drv_selector_is_single(spec->selector) || spec->at != DRV_LAST_TIME ||
        !drv_repository_has_marker(repo, repo->ids->pdata[repo->ids->len - 1], DRV_BACKUP_DROPPED))
        return FALSE;
    drv_report_row(report, &(DrvReportRow){DRV_ROW_LEFT_OUT, DRV_ROW_TABLE, repo->table, .note = "it was dropped"});
    drv_warn("%s is not restored, since a backup with --accept-shrink found it dropped; name it to restore it",
             repo->table);
    return TRUE;
}

static gboolean restore_table(DrvHbaseJob *job, DrvRepository *repo, gconstpointer data, GError **error)
{
    const DrvRestoreSpec *spec = data;

    if (is_left_dropped(job->report, spec, repo))
        return TRUE;
    const char *id = choose_backup(spec, repo, error);
    g_autoptr(GPtrArray) chain = id ? drv_repository_chain(repo, id, error) : NULL;
    if (!chain)
        return FALSE;
    const DrvBackupManifest *point = chain->pdata[chain->len - 1];
    if (!spec->id && spec->at == DRV_LAST_TIME && !drv_shrink_expect_none(repo, point, error)) {
        g_prefix_error(error, "its newest backup, %s, shows that ", id);
        return drv_hint(error, "choose one with --backup ID or --at TIME");
    }
    DrvRestoreRows restore = {job, chain, spec->drops_ttl, point->schema};
    guint64 expired_before = job->cells_expired;
    g_autofree char *finished = drv_time_format(point->finished);
    drv_report_result(job->report, "chosen",
                      json_pack("{s:s, s:s, s:s}", "table", repo->table, "id", id, "finished", finished),
                      "%s: taking backup %s, which finished at %s", repo->table, id, finished);
    if (!point->is_exact)
        drv_warn("backup %s of %s was made with --window and is inexact: it may lack deletes and late writes", id,
                 repo->table);
    if (spec->export_url ? !restore_to_export(spec, &restore, error)
                         : !restore_to_table(spec, spec->name ?: repo->table, &restore, error))
        return drv_prefix(error, "backup %s: ", id);
    if (job->cells_expired > expired_before)
        drv_warn("%" G_GUINT64_FORMAT " cells of %s are past their TTL, so that HBase hides them; to see them, restore "
                 "with --drop-ttl%s",
                 job->cells_expired - expired_before, repo->table,
                 spec->export_url ? " and import into families without a TTL" : "");
    job->backups++;
    drv_catalog_print(job->report, "restored", point);
    if (!spec->export_url)
        drv_hbase_report_backup(job->report, DRV_FILES_READ, spec->name ?: repo->table, point);
    return TRUE;
}

gboolean drv_hbase_restore(DrvHbaseJob *job, const DrvRestoreSpec *spec, GError **error)
{
    return (spec->export_url || drv_hbase_job_connect(job, error)) &&
           drv_catalog_walk(job, &(DrvCatalogWalk){spec->url, spec->selector, "restore", FALSE, restore_table, spec},
                            error);
}
