/* The cut-over: verify everything, and mark the copies as no longer drover's to change. */
#include "hive/migrate/migration.h"

#include "base/failpoint.h"
#include "hive/migrate/files/files.h"
#include "hive/migrate/verify/verify.h"
#include "hive/model/definition.h"

gboolean drv_finish_expect_open(const DrvHiveJob *job, DrvHiveTask *task, const DrvThrift *present, GError **error)
{
    gboolean is_own = drv_text_if_any(drv_table_parameter(present, DRV_FINISHED_PARAMETER)) != NULL;

    if (!is_own && !task->database->is_finished)
        return TRUE;
    if (job->finishes) {
        task->outcome = DRV_TABLE_FINISHED;
        return TRUE;
    }
    drv_error_set(error, DRV_ERROR_UNSUPPORTED, "--finish has ended the migration of %s",
                  is_own ? "it" : "its database");
    return drv_hint(error,
                    "leave it out with --exclude; or to go on, set " DRV_FINISHED_PARAMETER
                    " to '' in the %s properties on the target",
                    is_own ? "table's" : "database's");
}

/* A mark on the database also keeps out the tables that the source makes later. */
static gboolean is_marked_whole(const DrvHiveTask *task)
{
    const DrvHiveDatabase *database = task->database;

    return database->is_whole && database->is_on_source && !database->has_excluded && !database->is_finished;
}

typedef struct {
    DrvMigration *migration;
    char *time;
} Finish;

static gboolean mark_table(const Finish *self, DrvHiveJob *job, DrvHiveTask *task, GError **error)
{
    const DrvHiveSide *side = &job->target;
    g_autoptr(DrvThrift) table = drv_metastore_table(side->metastore, side->database, task->names.target, error);

    if (!table || !drv_hive_database_warehouse(task->database, job, error) ||
        !drv_files_remove_retired(job, table, error))
        return FALSE;
    if (is_marked_whole(task))
        return TRUE;
    drv_table_put(table, DRV_FINISHED_PARAMETER, self->time);
    return drv_metastore_alter_table(side->metastore, task->names.target, table, error);
}

static gboolean mark_database(const Finish *self, const DrvHiveSide *side, GError **error)
{
    g_autoptr(DrvThrift) database = drv_metastore_database(side->metastore, side->database, error);

    if (!database)
        return FALSE;
    drv_database_put(database, DRV_FINISHED_PARAMETER, self->time);
    return drv_metastore_alter_database(side->metastore, database, error);
}

static void mark(DrvHiveJob *job, DrvHiveTask *task, gpointer data)
{
    const Finish *self = data;
    GError *error = NULL;

    if (task->names.source ? mark_table(self, job, task, &error) : mark_database(self, &job->target, &error))
        drv_report_add(job->report, "tables_finished", task->names.source != NULL);
    else
        drv_migration_note_failure(self->migration, job, task, "finish", error);
}

static gboolean is_verified(const DrvHiveTask *task)
{
    if (!task->names.source)
        return !task->database->is_finished;
    return drv_task_has_succeeded(task) || task->outcome == DRV_TABLE_KEPT;
}

gboolean drv_finish(DrvMigration *self, GError **error)
{
    DrvHiveJob *job = self->scope.job;
    DrvReport *report = job->report;
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y-%m-%dT%H:%M:%SZ");
    g_autoptr(GPtrArray) tables = drv_hive_scope_tables(&self->scope, drv_task_has_succeeded);
    g_autoptr(GPtrArray) databases = drv_hive_scope_databases(&self->scope, is_marked_whole);
    Finish finish = {self, time};

    if (job->dry_run)
        return TRUE;
    if (report->errors == 0 &&
        !(drv_failpoint("hive-finishing", error) && drv_hive_verify_scope(&self->scope, is_verified, error)))
        return FALSE;
    if (report->errors > 0 || report->differences > 0) {
        drv_warn("the migration is not finished; run the command again once all of that is mended");
        return TRUE;
    }
    if (!drv_hive_workers_run(self->scope.workers, tables, DRV_SIDE_BY_SIDE, mark, &finish, error))
        return FALSE;
    if (report->errors == 0 && !self->end &&
        !drv_hive_workers_run(self->scope.workers, databases, DRV_SIDE_BY_SIDE, mark, &finish, error))
        return FALSE;
    return !self->end || drv_propagate(error, &self->end);
}
