#include "hive/commands.h"

#include "hive/formats/formats.h"
#include "hive/migrate/metadata/constraint.h"
#include "hive/migrate/metadata/database.h"
#include "hive/migrate/metadata/function.h"
#include "hive/migrate/metadata/grant.h"
#include "hive/migrate/metadata/view.h"
#include "hive/migrate/sql/rows.h"
#include "hive/migrate/verify/private.h"
#include "hive/migrate/verify/verify.h"
#include "hive/model/filesystem.h"
#include "hive/model/reference.h"
#include "hive/model/sql.h"

static void clear_comparison(DrvTableComparison *self)
{
    drv_partitions_clear(&self->partitions[DRV_SOURCE]);
    drv_partitions_clear(&self->partitions[DRV_TARGET]);
    drv_target_dir_clear(&self->dir);
    drv_date_check_clear(&self->dates);
    drv_hive_snapshot_clear(&self->snapshots[DRV_SOURCE]);
    drv_hive_snapshot_clear(&self->snapshots[DRV_TARGET]);
    drv_layout_clear(&self->layout);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvTableComparison, clear_comparison)

static gboolean compare_contents(DrvTableComparison *self, GError **error)
{
    DrvHiveJob *job = self->job;

    if (drv_format_of(self->tables[DRV_SOURCE]) != DRV_FORMAT_NONE)
        return drv_format_compare(job, self->tables, self->label, error);
    if (!drv_partitions_load_source(&self->partitions[DRV_SOURCE], job, self->tables[DRV_SOURCE], error) ||
        !drv_partitions_load(&self->partitions[DRV_TARGET], job->target.metastore, self->tables[DRV_TARGET], error) ||
        !drv_selections_check(job->selections, self->partitions, error) ||
        !drv_date_check_open(&self->dates, job, self->tables[DRV_SOURCE], error))
        return FALSE;
    return (self->kind == DRV_TABLE_PLAIN ? drv_compare_tree : drv_compare_transactional)(self, error);
}

static gboolean compare_rows(const DrvTableComparison *self, GError **error)
{
    DrvHiveJob *job = self->job;
    const DrvThrift *table = self->tables[DRV_SOURCE];
    DrvRowComparison rows = {0};

    if (!drv_compares_rows(job) || drv_table_has_placeholder(table)) /* Hive cannot read such a table */
        return TRUE;
    if (!drv_sql_expect_safe(table, job->target.database, self->names->target, error) ||
        !drv_sql_expect_unmasked(job, table, error) ||
        !drv_sql_compare_rows(job, table, self->names->target, &rows, error))
        return FALSE;
    DrvReportRow row = {DRV_ROW_EQUAL, DRV_ROW_TABLE, .path = self->label};
    drv_sql_describe_rows(&rows, &row);
    drv_report_row(job->report, &row);
    if (!*rows.difference) {
        drv_report_add(job->report, "rows_equal", (gint64)rows.source);
        return TRUE;
    }
    g_autofree char *example = drv_sql_find_example(job, table, self->names->target, &rows, error);
    drv_hive_differ(job, "rows", self->label, "%s%s%s", rows.difference, example && *example ? "; " : "",
                    example ?: "");
    return example != NULL;
}

static gboolean compare_view(const DrvTableComparison *self, GError **error)
{
    DrvHiveJob *job = self->job;
    const DrvThrift *source = self->tables[DRV_SOURCE];
    g_autoptr(DrvThrift) view = drv_view_translate(job, source, self->names->target, error);
    g_auto(DrvBaseline) baseline = {0};

    if (!view)
        return FALSE;
    drv_compare_definitions(job, self->label, drv_table_describe(view), drv_table_describe(self->tables[DRV_TARGET]));
    return !job->source.table || (drv_baseline_load(&baseline, job, self->warehouse, NULL, error) &&
                                  drv_functions_compare(job, &baseline, drv_table_view_text(source) ?: "", error));
}

static gboolean compare_tables(DrvTableComparison *self, GError **error)
{
    DrvHiveJob *job = self->job;
    const DrvThrift *source = self->tables[DRV_SOURCE], *target = self->tables[DRV_TARGET];
    g_autofree char *misfit = drv_definition_difference(drv_table_shape(source), drv_table_shape(target));
    const char *schema = drv_table_schema_on_source(job, target);
    g_auto(DrvBaseline) baseline = {0};

    if (!drv_baseline_load(&baseline, job, self->warehouse, target, error) ||
        !drv_grants_compare(job, self->names, &baseline, self->label, error))
        return FALSE;
    if (self->kind == DRV_TABLE_VIEW)
        return compare_view(self, error);
    if (schema)
        drv_hive_differ(job, "location", self->label, "its avro.schema.url is %s, on the source", schema);
    else
        drv_compare_definitions(job, self->label, drv_table_describe(source), drv_table_describe(target));
    return misfit || (drv_constraints_compare(job, self->names, self->label, error) && compare_contents(self, error) &&
                      compare_rows(self, error));
}

static gboolean verify_table(const DrvTableComparison *common, const DrvHiveNames *names, GError **error)
{
    g_auto(DrvTableComparison) self = *common;
    DrvHiveJob *job = self.job;
    guint64 differences = job->report->differences, bytes = job->report->bytes_equal;
    g_autofree char *label = g_strconcat(job->target.database, ".", names->target, NULL);
    g_autoptr(DrvThrift) target = NULL;

    if (!drv_metastore_find_table(job->target.metastore, job->target.database, names->target, &target, error))
        return FALSE;
    if (drv_storage_is_symlinked(drv_table_sd(target)))
        return drv_symlinks_compare(job, target, label, error);
    g_autoptr(DrvThrift) source = drv_source_table(job, names->source, error);
    if (!source)
        return FALSE;
    self.names = names;
    self.label = label;
    self.tables[DRV_SOURCE] = source;
    self.tables[DRV_TARGET] = target;
    self.kind = drv_table_kind(source);
    if (!target)
        drv_hive_differ(job, "missing", label, "only the source has this table");
    else if (!compare_tables(&self, error))
        return FALSE;
    drv_report_add(job->report, "tables_equal", job->report->differences == differences);
    DrvReportRow row = {job->report->differences == differences ? DRV_ROW_EQUAL : DRV_ROW_DIFFERENT, DRV_ROW_TABLE,
                        .path = label};
    if (row.status == DRV_ROW_EQUAL && job->report->bytes_equal > bytes)
        row.source = row.destination = DRV_ROW_SIZE(job->report->bytes_equal - bytes);
    drv_report_row(job->report, &row);
    return TRUE;
}

typedef struct {
    const DrvHiveScope *scope;
    DrvSharedDirs *shared_dirs;
    DrvMutex mutex;
    GError *end; /* why no further table can be compared */
} Verification;

static gboolean verify_task(Verification *self, DrvHiveJob *job, const DrvHiveTask *task, GError **error)
{
    const DrvWarehouse *warehouse = drv_hive_database_warehouse(task->database, job, error);
    const DrvTableComparison common = {.job = job, .warehouse = warehouse, .shared_dirs = self->shared_dirs};

    if (!warehouse)
        return FALSE;
    if (task->source.exists)
        return verify_table(&common, &(DrvHiveNames){task->names.source, task->names.target, NULL}, error);
    /* A table that was migrated, and that the source has dropped since. The target's own are no difference. */
    if (task->names.source) {
        g_autofree char *label = g_strconcat(job->target.database, ".", task->names.target, NULL);
        drv_hive_differ(job, "extra", label, "only the target has this table");
        return TRUE;
    }
    if (!task->database->is_whole || !task->database->is_on_source)
        return TRUE;
    if (!warehouse->database)
        drv_hive_differ(job, "missing", job->target.database, "only the source has this database");
    return !warehouse->database || drv_database_compare(job, warehouse, error);
}

static gboolean has_ended(Verification *self)
{
    DRV_GUARD(&self->mutex);
    return self->end != NULL;
}

/* Unless one table was named, a failure is reported and the others are still compared. */
static void verify_or_report(DrvHiveJob *job, DrvHiveTask *task, gpointer data)
{
    Verification *self = data;
    g_autoptr(GError) error = NULL;

    if (has_ended(self) || verify_task(self, job, task, &error))
        return;
    if (task->names.source)
        drv_report_row(job->report, &(DrvReportRow){DRV_ROW_FAILED, DRV_ROW_TABLE, .path = task->label});
    g_prefix_error(&error, "cannot verify %s: ", task->label);
    DRV_GUARD(&self->mutex);
    if (!self->end && (self->scope->is_one_table || drv_hive_ends_run(error)))
        self->end = g_steal_pointer(&error);
    else if (!drv_error_is(error, DRV_ERROR_CANCELLED))
        drv_report_error(job->report, task->label, error);
}

gboolean drv_hive_verify_scope(const DrvHiveScope *scope, DrvTaskFilter filter, GError **error)
{
    g_autoptr(DrvSharedDirs) shared_dirs = drv_shared_dirs_new(scope, NULL, NULL);
    Verification self = {.scope = scope, .shared_dirs = shared_dirs};
    g_autoptr(GPtrArray) tasks = drv_hive_scope_databases(scope, filter);

    for (guint i = 0; i < tasks->len; i++) /* a migration has changed it since */
        drv_warehouse_clear(&((DrvHiveTask *)tasks->pdata[i])->database->warehouse);
    g_ptr_array_extend_and_steal(tasks, drv_hive_scope_tables(scope, filter));
    guint most = drv_compares_rows(scope->job) ? DRV_SQL_TABLES : DRV_SIDE_BY_SIDE;
    if (!drv_hive_workers_run(scope->workers, tasks, most, verify_or_report, &self, error)) {
        g_clear_error(&self.end);
        return FALSE;
    }
    return !self.end || drv_propagate(error, &self.end);
}

static gboolean is_any(G_GNUC_UNUSED const DrvHiveTask *task)
{
    return TRUE;
}

gboolean drv_hive_verify(DrvHiveJob *job, GError **error)
{
    g_auto(DrvHiveScope) scope = {0};

    return drv_hive_scope_load(&scope, job, error) && drv_hive_verify_scope(&scope, is_any, error);
}
