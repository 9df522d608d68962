#include "hive/commands.h"

#include "hive/migrate/metadata/constraint.h"
#include "hive/migrate/metadata/database.h"
#include "hive/migrate/metadata/function.h"
#include "hive/migrate/metadata/grant.h"
#include "hive/migrate/metadata/view.h"
#include "hive/migrate/sql/rows.h"
#include "hive/migrate/verify/private.h"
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

    if (!job->source.server || drv_table_has_placeholder(table)) /* Hive cannot read such a table */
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

/* Tables that were migrated and that the source has dropped since. The target's own are no difference. */
static gboolean find_leftovers(DrvHiveJob *job, const char *const *tables, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_auto(GStrv) names = drv_hive_side_tables(&job->target, &local);
    g_autoptr(GHashTable) on_source = drv_name_set(g_strdupv((char **)tables));

    for (char **name = names; names && *name; name++) {
        g_autoptr(DrvThrift) table = NULL;
        g_autofree char *label = g_strconcat(job->target.database, ".", *name, NULL);
        if (!g_hash_table_contains(on_source, *name) &&
            !drv_metastore_find_table(job->target.metastore, job->target.database, *name, &table, error))
            return FALSE;
        if (table && drv_table_parameter(table, DRV_MIGRATION_PARAMETER))
            drv_hive_differ(job, "extra", label, "only the target has this table");
    }
    if (drv_error_is(local, DRV_ERROR_NOT_FOUND))
        drv_hive_differ(job, "missing", job->target.database, "only the source has this database");
    else if (local)
        return drv_propagate(error, &local);
    return TRUE;
}

gboolean drv_hive_verify(DrvHiveJob *job, GError **error)
{
    g_auto(DrvWarehouse) warehouse = {0};
    g_autoptr(DrvSharedDirs) shared_dirs = drv_shared_dirs_new(job, NULL, NULL);
    DrvTableComparison common = {.job = job, .warehouse = &warehouse, .shared_dirs = shared_dirs};

    if (!drv_hive_probe_sides(job, error))
        return FALSE;
    g_auto(GStrv) tables = drv_hive_side_tables(&job->source, error);
    if (!tables || !drv_filesystems_load(job, error) || !drv_warehouse_load(&warehouse, &job->target, error))
        return FALSE;
    if (!job->source.table && warehouse.database && !drv_database_compare(job, &warehouse, error))
        return FALSE;
    /* In a whole database, a failure is reported and the other tables are still compared. */
    for (char **name = tables; *name; name++) {
        g_autoptr(GError) local = NULL;
        g_autofree char *label = g_strconcat(job->source.database, ".", *name, NULL);
        if (verify_table(&common, &(DrvHiveNames){*name, job->target.table ?: *name}, &local))
            continue;
        drv_report_row(job->report, &(DrvReportRow){DRV_ROW_FAILED, DRV_ROW_TABLE, .path = label});
        g_prefix_error(&local, "cannot verify %s: ", label);
        if (job->source.table || drv_hive_ends_run(local))
            return drv_propagate(error, &local);
        drv_report_error(job->report, label, local);
    }
    return job->source.table || find_leftovers(job, (const char *const *)tables, error);
}
