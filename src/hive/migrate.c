#include "hive/commands.h"

#include "hive/constraint.h"
#include "hive/definition.h"
#include "hive/files.h"
#include "hive/repl.h"
#include "hive/rewrite.h"
#include "hive/sql.h"
#include "hive/view.h"

typedef struct {
    DrvHiveJob *job;
    DrvWarehouse warehouse;
    gboolean is_checked;
    GPtrArray *done; /* the names of the tables that the target has now */
} Migration;

static void clear_migration(Migration *self)
{
    drv_warehouse_clear(&self->warehouse);
    g_ptr_array_unref(self->done);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Migration, clear_migration)

static gboolean expect_method(const DrvHiveJob *job, const DrvThrift *table, GError **error)
{
    DrvTableKind kind = drv_table_kind(table);

    if (job->selections && drv_table_key_count(table) == 0)
        return drv_fail(error, DRV_ERROR_FAILED, "it has no partitions for --partition to select");
    if (!drv_kind_is_transactional(kind))
        return TRUE;
    if (!job->source.has_write_ids && job->method != DRV_HIVE_STAGE)
        return drv_hive_refuse(error, "use --method stage",
                               "the source is Hive 1 or 2, whose ACID files are different");
    if (job->method == DRV_HIVE_EXPORT &&
        g_regex_match_simple("\\W", drv_thrift_get_text(table, DRV_TABLE_NAME), G_REGEX_RAW, 0))
        return drv_hive_refuse(error, "use --method files or stage", "EXPORT fails on a name that needs backticks");
    return job->method != DRV_HIVE_EXPORT || kind != DRV_TABLE_INSERT_ONLY ||
           drv_hive_refuse(error, "use --method files or stage",
                           "IMPORT leaves an insert-only table in directories that Hive cannot read");
}

/* Nothing is created on the target until some table has passed all that can be known beforehand. */
static gboolean prepare(Migration *self, gboolean is_transactional, GError **error)
{
    if (is_transactional && !self->is_checked && !(self->is_checked = drv_hive_preflight(self->job, error)))
        return FALSE;
    if (self->warehouse.managed)
        return TRUE;
    if (self->job->method == DRV_HIVE_REPL ? drv_warehouse_load(&self->warehouse, &self->job->target, error)
                                           : drv_warehouse_prepare(&self->warehouse, self->job, error))
        return TRUE;
    drv_warehouse_clear(&self->warehouse);
    return FALSE;
}

static gboolean move(Migration *self, const DrvThrift *table, const DrvHiveNames *names, gboolean *is_changed,
                     GError **error)
{
    DrvHiveJob *job = self->job;
    DrvTableKind kind = drv_table_kind(table);
    gboolean is_transactional = drv_kind_is_transactional(kind);

    if (!drv_table_expect_supported(table, error) || !expect_method(job, table, error) ||
        !prepare(self, is_transactional, error))
        return FALSE;
    if (kind == DRV_TABLE_VIEW)
        return job->method == DRV_HIVE_REPL || drv_view_migrate(job, table, names->target, is_changed, error);
    if (job->method == DRV_HIVE_FILES)
        return drv_files_migrate(job, &self->warehouse, names, is_changed, error);
    if (is_transactional && job->method != DRV_HIVE_REPL)
        return drv_rewrite_migrate(job, &self->warehouse, table, names, is_changed, error);
    return (is_transactional || drv_files_migrate(job, &self->warehouse, names, is_changed, error)) &&
           drv_sql_expect_same_rows(job, table, names->target, NULL, error);
}

static gboolean migrate_table(const DrvHiveNames *names, gpointer data, GError **error)
{
    Migration *self = data;
    DrvHiveJob *job = self->job;
    g_autoptr(DrvThrift) table = drv_metastore_table(job->source.metastore, job->source.database, names->source, error);

    if (!table)
        return FALSE;
    gboolean is_view = drv_table_kind(table) == DRV_TABLE_VIEW, is_changed = job->method == DRV_HIVE_REPL;
    if (!move(self, table, names, &is_changed, error))
        return FALSE;
    drv_report_add(job->report, !is_changed ? "tables_unchanged" : is_view ? "views_migrated" : "tables_migrated", 1);
    if (is_changed)
        drv_sql_tell_impala(job, names->target);
    if (!is_view && job->method != DRV_HIVE_REPL)
        g_ptr_array_add(self->done, g_strdup(names->source));
    return TRUE;
}

static gboolean link_table(const DrvHiveNames *names, gpointer job, GError **error)
{
    return drv_constraints_mirror(job, names, DRV_CONSTRAINTS_FOREIGN, error);
}

gboolean drv_hive_migrate(DrvHiveJob *job, GError **error)
{
    g_auto(Migration) self = {.job = job, .done = g_ptr_array_new_with_free_func(g_free)};

    if (!drv_hive_side_probe(&job->source, error) || !drv_hive_side_probe(&job->target, error))
        return FALSE;
    g_auto(GStrv) tables = drv_hive_side_tables(&job->source, error);
    if (!tables)
        return FALSE;
    if (job->method == DRV_HIVE_REPL) {
        if (!(self.is_checked = drv_hive_preflight(job, error)) || !drv_repl_migrate(job, error))
            return FALSE;
    } else if (!job->source.table && !prepare(&self, FALSE, error)) {
        return FALSE;
    }
    if (!drv_hive_each_table(job, tables, "migrate", migrate_table, &self, error))
        return FALSE;
    g_ptr_array_add(self.done, NULL);
    return drv_hive_each_table(job, (char **)self.done->pdata, "copy the foreign keys of", link_table, job, error);
}
