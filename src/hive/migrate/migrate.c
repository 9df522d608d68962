#include "hive/commands.h"

#include "hive/migrate/files/files.h"
#include "hive/migrate/metadata/constraint.h"
#include "hive/migrate/metadata/database.h"
#include "hive/migrate/metadata/function.h"
#include "hive/migrate/metadata/grant.h"
#include "hive/migrate/metadata/view.h"
#include "hive/migrate/sql/load_dir.h"
#include "hive/migrate/sql/repl.h"
#include "hive/migrate/sql/rewrite.h"
#include "hive/migrate/sql/rows.h"
#include "hive/model/definition.h"
#include "hive/model/filesystem.h"
#include "hive/model/reference.h"
#include "hive/model/sql.h"

typedef enum { MOVED, UNCHANGED, REFUSED, FAILED, UNDER_WAY } Outcome;

typedef struct {
    DrvHiveNames names; /* owned */
    Outcome outcome;
    char *reason;
    gboolean is_view, has_constraints; /* that are drover's to copy */
} Table;

typedef struct {
    DrvHiveJob *job;
    DrvWarehouse warehouse;
    DrvSharedDirs *shared_dirs;
    gboolean is_checked;
    GHashTable *tables; /* of Table, by the name on the target */
    GError *end;        /* why no further table can be tried */
} Migration;

static void free_table(gpointer data)
{
    Table *table = data;

    g_free((char *)table->names.source);
    g_free((char *)table->names.target);
    g_free(table->reason);
    g_free(table);
}

static void clear_migration(Migration *self)
{
    drv_warehouse_clear(&self->warehouse);
    g_clear_pointer(&self->shared_dirs, drv_shared_dirs_free);
    g_hash_table_unref(self->tables);
    g_clear_error(&self->end);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Migration, clear_migration)

static gboolean expect_method(const DrvHiveJob *job, const DrvThrift *table, GError **error)
{
    DrvTableKind kind = drv_table_kind(table);

    if (job->selections && drv_table_key_count(table) == 0)
        return drv_fail(error, DRV_ERROR_FAILED, "it has no partitions for --partition to select");
    if (!drv_kind_is_transactional(kind))
        return TRUE;
    if (job->source.has_other_catalog || job->target.has_other_catalog)
        return drv_hive_refuse(error, "run the command without " DRV_CATALOG_KEY,
                               "it is transactional, and a metastore keeps write ids only for its default catalog");
    if (!job->source.has_write_ids && job->method != DRV_HIVE_STAGE)
        return drv_hive_refuse(error, "use --method stage",
                               "the source is Hive 1 or 2, whose ACID files are different");
    if (job->method == DRV_HIVE_EXPORT && g_regex_match_simple("\\W", drv_table_name(table), G_REGEX_RAW, 0))
        return drv_hive_refuse(error, "use --method files or stage", "EXPORT fails on a name that needs backticks");
    return job->method != DRV_HIVE_EXPORT || kind != DRV_TABLE_INSERT_ONLY ||
           drv_hive_refuse(error, "use --method files or stage",
                           "IMPORT leaves an insert-only table in directories that Hive cannot read");
}

/* Nothing is created on the target until some table has passed all that can be known beforehand. */
static gboolean prepare(Migration *self, gboolean is_transactional, GError **error)
{
    DrvHiveJob *job = self->job;

    if (is_transactional && !self->is_checked && !(self->is_checked = drv_hive_preflight(job, error)))
        return FALSE;
    if (self->warehouse.managed)
        return TRUE;
    if (job->method == DRV_HIVE_REPL ? drv_warehouse_load(&self->warehouse, &job->target, error)
                                     : drv_warehouse_prepare(&self->warehouse, job, error)) {
        gboolean is_done = drv_database_migrate(job, &self->warehouse, error);
        self->warehouse.is_new = FALSE;
        return is_done;
    }
    drv_warehouse_clear(&self->warehouse);
    return FALSE;
}

/* A view that goes alone brings the functions that it calls. */
static gboolean move_view(Migration *self, const DrvThrift *view, const char *name, gboolean *is_changed,
                          GError **error)
{
    DrvHiveJob *job = self->job;
    g_auto(DrvBaseline) baseline = {0};

    if (job->source.table &&
        !(drv_baseline_load(&baseline, job, &self->warehouse, NULL, error) &&
          drv_functions_mirror(job, &self->warehouse, &baseline, drv_table_view_text(view) ?: "", error) &&
          drv_baseline_save(&baseline, error)))
        return FALSE;
    return drv_view_migrate(job, view, name, is_changed, error);
}

/* What REPL LOAD has made of a transactional table. */
static gboolean check_replica(DrvHiveJob *job, const DrvThrift *table, const char *name, GError **error)
{
    g_autoptr(DrvAccessLimit) limit = NULL;

    if (job->dry_run)
        return TRUE;
    g_autoptr(DrvThrift) replica = drv_metastore_table(job->target.metastore, job->target.database, name, error);
    if (!replica || !drv_load_dir_limit(job, table, &limit, error) ||
        !drv_load_dir_restrict(job, drv_table_location(replica), limit, error))
        return FALSE;
    const char *schema = drv_table_schema_on_source(job, replica);
    return !schema ||
           drv_hive_refuse(error, "use --method files", "REPL leaves its Avro schema at %s, on the source", schema);
}

static gboolean move(Migration *self, const DrvThrift *table, const DrvHiveNames *names, gboolean *is_changed,
                     GError **error)
{
    DrvHiveJob *job = self->job;
    DrvTableKind kind = drv_table_kind(table);

    if (kind == DRV_TABLE_VIEW)
        return job->method == DRV_HIVE_REPL || move_view(self, table, names->target, is_changed, error);
    if (kind == DRV_TABLE_PLAIN || job->method == DRV_HIVE_FILES) {
        if (!drv_files_migrate(job, &self->warehouse, self->shared_dirs, names, is_changed, error))
            return FALSE;
    } else if (job->method != DRV_HIVE_REPL) {
        return drv_rewrite_migrate(job, &self->warehouse, table, names, is_changed, error);
    } else if (!check_replica(job, table, names->target, error)) {
        return FALSE;
    }
    return job->method == DRV_HIVE_FILES || drv_table_has_placeholder(table) ||
           drv_sql_expect_same_rows(job, table, names->target, NULL, error);
}

typedef enum { BEFORE_THE_MOVE, AFTER_THE_MOVE, AFTER_ALL_TABLES } Phase;

/* Constraints and grants, for a table that the target has. */
static gboolean mirror_metadata(Migration *self, Table *table, Phase phase, GError **error)
{
    DrvHiveJob *job = self->job;
    const DrvHiveNames *names = &table->names;
    g_autoptr(DrvThrift) target = NULL;
    g_auto(DrvBaseline) baseline = {0};
    guint64 steps = job->steps;

    if (phase != AFTER_THE_MOVE && !table->has_constraints)
        return TRUE;
    if (!drv_metastore_find_table(job->target.metastore, job->target.database, names->target, &target, error))
        return FALSE;
    if (!target && job->dry_run && phase == AFTER_THE_MOVE) /* which grants a replica lacks is known only later */
        return job->method == DRV_HIVE_REPL || drv_grants_announce(job, names, error);
    if (!target && job->dry_run && phase == AFTER_ALL_TABLES)
        return drv_constraints_mirror(job, names, DRV_CONSTRAINTS_FOREIGN, NULL, error);
    if (!target)
        return TRUE;
    if (!drv_baseline_load(&baseline, job, &self->warehouse, target, error))
        return FALSE;
    if (phase == BEFORE_THE_MOVE)
        return drv_constraints_expect_unaltered(job, names, &baseline, error);
    gboolean is_done =
        !table->has_constraints ||
        drv_constraints_mirror(job, names, phase == AFTER_THE_MOVE ? DRV_CONSTRAINTS_OWN : DRV_CONSTRAINTS_FOREIGN,
                               &baseline, error);
    if (is_done && phase == AFTER_THE_MOVE)
        is_done = drv_grants_mirror(job, names, &baseline, error);
    if (job->steps != steps)
        table->outcome = MOVED;
    return drv_baseline_save(&baseline, is_done ? error : NULL) && is_done;
}

static gboolean migrate_table(Migration *self, Table *table, GError **error)
{
    DrvHiveJob *job = self->job;
    g_autoptr(DrvThrift) source = drv_source_table(job, table->names.source, error);
    gboolean is_changed = job->method == DRV_HIVE_REPL;

    if (!source || !expect_method(job, source, error))
        return FALSE;
    DrvTableKind kind = drv_table_kind(source);
    table->is_view = kind == DRV_TABLE_VIEW;
    table->has_constraints = kind == DRV_TABLE_PLAIN || (!table->is_view && job->method != DRV_HIVE_REPL);
    if (!prepare(self, drv_kind_is_transactional(kind), error) ||
        !mirror_metadata(self, table, BEFORE_THE_MOVE, error) || !move(self, source, &table->names, &is_changed, error))
        return FALSE;
    table->outcome = is_changed ? MOVED : UNCHANGED;
    if (is_changed)
        drv_sql_report_impala(job, table->names.target);
    return mirror_metadata(self, table, AFTER_THE_MOVE, error);
}

/* Takes `error`. In a database, the other tables still go. */
static void note_failure(Migration *self, Table *table, GError *error)
{
    const DrvHiveJob *job = self->job;
    g_autoptr(GError) owned = error;
    g_autofree char *label = g_strconcat(job->source.database, ".", table->names.source, NULL);

    table->outcome = drv_error_is(owned, DRV_ERROR_UNSUPPORTED) ? REFUSED : FAILED;
    table->reason = g_strdup(owned->message);
    g_prefix_error(&owned, "cannot migrate %s: ", label);
    if (!self->end && (drv_hive_ends_run(owned) || g_strcmp0(job->target.table, table->names.target) == 0))
        self->end = g_steal_pointer(&owned);
    else
        drv_report_error(job->report, label, owned);
}

/* Each table is tried once, and one that others share a directory with may be asked for early. */
static void try_table(const DrvHiveNames *names, gpointer data)
{
    Migration *self = data;
    GError *error = NULL;

    if (self->end || g_hash_table_contains(self->tables, names->target))
        return;
    Table *table = DRV_NEW(Table, .names = {g_strdup(names->source), g_strdup(names->target)}, .outcome = UNDER_WAY);
    g_hash_table_insert(self->tables, (gpointer)table->names.target, table);
    if (!migrate_table(self, table, &error))
        note_failure(self, table, error);
}

static void report_outcome(DrvHiveJob *job, const char *name, const Table *table)
{
    static const char *const words[] = {"moved", "unchanged", "refused", "failed"};
    static const char *const counters[] = {"tables_migrated", "tables_unchanged", "tables_refused", "tables_failed"};
    Outcome outcome = table ? table->outcome : FAILED;
    const char *reason = table ? table->reason : "the run ended before it";
    g_autofree char *label = g_strconcat(job->source.database, ".", name, NULL);

    drv_report_add(job->report, outcome == MOVED && table->is_view ? "views_migrated" : counters[outcome], 1);
    DrvRowStatus status = outcome == MOVED ? DRV_ROW_COPIED : outcome == UNCHANGED ? DRV_ROW_UNCHANGED : DRV_ROW_FAILED;
    drv_report_row(job->report, &(DrvReportRow){status, DRV_ROW_TABLE, label, .note = reason});
    if (job->source.table)
        return;
    drv_report_result(job->report, "table",
                      json_pack("{s:o, s:s, s:o*}", "table", drv_json_text(label), "outcome", words[outcome], "reason",
                                reason ? drv_json_text(reason) : NULL),
                      "%-10s %s%s%s", outcome == MOVED && job->dry_run ? "would move" : words[outcome], label,
                      reason ? ": " : "", reason ?: "");
}

static gboolean migrate_tables(Migration *self, char **names, GError **error)
{
    DrvHiveJob *job = self->job;

    for (char **name = names; *name; name++)
        try_table(&(DrvHiveNames){*name, job->target.table ?: *name}, self);
    for (char **name = names; *name && !self->end; name++) {
        Table *table = g_hash_table_lookup(self->tables, job->target.table ?: *name);
        GError *local = NULL;
        if (table->outcome <= UNCHANGED && !mirror_metadata(self, table, AFTER_ALL_TABLES, &local))
            note_failure(self, table, local);
    }
    for (char **name = names; *name; name++)
        report_outcome(job, *name, g_hash_table_lookup(self->tables, job->target.table ?: *name));
    return !self->end || drv_propagate(error, &self->end);
}

gboolean drv_hive_migrate(DrvHiveJob *job, GError **error)
{
    g_auto(Migration) self = {.job = job, .tables = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_table)};

    if (!drv_hive_probe_sides(job, error))
        return FALSE;
    g_auto(GStrv) tables = drv_hive_side_tables(&job->source, error);
    if (!tables || !drv_filesystems_load(job, error))
        return FALSE;
    self.shared_dirs = drv_shared_dirs_new(job, try_table, &self);
    if (job->method == DRV_HIVE_REPL &&
        !((self.is_checked = drv_hive_preflight(job, error)) && drv_repl_migrate(job, error)))
        return FALSE;
    return (job->source.table || prepare(&self, FALSE, error)) && migrate_tables(&self, tables, error);
}
