#include "hive/migrate/sql/rewrite.h"

#include "base/failpoint.h"
#include "hive/migrate/metadata/constraint.h"
#include "hive/migrate/sql/load_dir.h"
#include "hive/migrate/sql/rows.h"
#include "hive/migrate/sql/staging.h"
#include "hive/model/filesystem.h"
#include "hive/model/partition.h"
#include "hive/model/sql.h"

static const char *const settings[] = {DRV_SQL_WRITE_SETTINGS, NULL};

/* Hive 3 knows only the proleptic calendar and states none in its files, so Hive 4 must be told to read and write
 * the stage by that. */
#define READ_PROLEPTIC "orc.proleptic.gregorian.default", "true"
static const char *const reading_hive_3[] = {DRV_SQL_WRITE_SETTINGS, READ_PROLEPTIC, NULL};
static const char *const writing_for_hive_3[] = {DRV_SQL_WRITE_SETTINGS, "orc.proleptic.gregorian", "true", NULL};

/* In the order in which they run. */
enum {
    RESTRICT, /* the directory at `path` */
    MAKE_STAGING,
    CREATE_SOURCE_STAGE, /* `value` is the table, and `number` the side */
    UNLOAD,
    COPY,
    CREATE_TARGET_STAGE,
    RESTRICT_TEMPORARY,
    CREATE_TEMPORARY,
    LOAD,
    CHECK_LOADED, /* `path` is a table's name, from here on */
    INSERT,
    ADD_PARTITIONS,
    CONSTRAINTS,
    CHECK_INSERTED,
    RENAME,
    DROP, /* before the directories that the tables lie in */
    REMOVE_STAGING,
    OP_COUNT
};

typedef struct {
    DrvHiveJob *job;
    const DrvWarehouse *warehouse;
    const DrvThrift *table;
    const DrvHiveNames *names;
    DrvThrift *target; /* or NULL */
    DrvTargetDir dir;
    DrvStaging staging;
    DrvAccessLimit *limit;
    char *temporary, *stages[2]; /* names of tables */
} Rewrite;

static void clear_rewrite(Rewrite *self)
{
    drv_staging_clear(&self->staging);
    drv_target_dir_clear(&self->dir);
    drv_thrift_free(self->target);
    g_clear_pointer(&self->limit, g_array_unref);
    g_free(self->temporary);
    g_free(self->stages[DRV_SOURCE]);
    g_free(self->stages[DRV_TARGET]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rewrite, clear_rewrite)

static gboolean is_hive_3(const DrvHiveSide *side)
{
    return side->has_write_ids && !side->is_hive_4;
}

static DrvHiveSide *side_of(const Rewrite *self, guint64 side)
{
    return side == DRV_SOURCE ? &self->job->source : &self->job->target;
}

static gboolean restrict_directory(gpointer context, const DrvTableStep *step, GError **error)
{
    const Rewrite *self = context;

    return drv_load_dir_restrict(self->job, step->path, self->limit, error);
}

static gboolean prepare_staging(gpointer context, const DrvTableStep *step, GError **error)
{
    DrvStaging *staging = &((Rewrite *)context)->staging;

    return step->op == COPY ? drv_staging_copy(staging, error) : drv_staging_make(staging, DRV_SOURCE, "", error);
}

static gboolean remove_staging(gpointer context, G_GNUC_UNUSED const DrvTableStep *step, GError **error)
{
    DrvStaging *staging = &((Rewrite *)context)->staging;

    return drv_staging_remove(staging, DRV_SOURCE, error) && drv_staging_remove(staging, DRV_TARGET, error);
}

static gboolean create_or_drop(gpointer context, const DrvTableStep *step, GError **error)
{
    const DrvHiveSide *side = side_of(context, step->number);

    return step->op == DROP ? drv_metastore_drop_table(side->metastore, side->database, step->path, error)
                            : drv_metastore_create_table(side->metastore, step->value, error);
}

static gboolean run_sql(gpointer context, const DrvTableStep *step, GError **error)
{
    DrvHiveJob *job = ((Rewrite *)context)->job;
    const char *const *chosen = step->op == RENAME ? NULL : settings;
    gboolean is_stage = job->method == DRV_HIVE_STAGE;

    if (step->op == UNLOAD && is_stage && is_hive_3(&job->target))
        chosen = writing_for_hive_3;
    if ((step->op == INSERT || (step->op == LOAD && is_stage)) && is_hive_3(&job->source))
        chosen = reading_hive_3;
    return drv_hive_server_run((step->op == UNLOAD ? &job->source : &job->target)->server, step->source, chosen, NULL,
                               NULL, error);
}

/* The rows count in the summary once they are in the table that stays. */
static gboolean check_rows(gpointer context, const DrvTableStep *step, GError **error)
{
    const Rewrite *self = context;
    static const char *const proleptic[] = {READ_PROLEPTIC};
    DrvRowComparison uncounted = {.target_setting = is_hive_3(&self->job->source) ? proleptic : NULL};

    if (step->op == CHECK_INSERTED)
        return drv_sql_expect_same_rows(self->job, self->table, step->path, NULL, error);
    return drv_failpoint("hive-loaded", error) &&
           drv_sql_expect_same_rows(self->job, self->table, step->path, self->target ? &uncounted : NULL, error);
}

static gboolean add_missing(const GPtrArray *pairs, gpointer data, GError **error)
{
    const DrvPartitions *target = data;
    g_autoptr(DrvThrift) records = drv_thrift_new_list(DRV_THRIFT_STRUCT);

    for (guint i = 0; i < pairs->len; i++) {
        const DrvPartitionPair *pair = pairs->pdata[i];
        if (pair->records[DRV_SOURCE] && !pair->records[DRV_TARGET])
            drv_thrift_add(records, drv_partition_translate(pair->records[DRV_SOURCE], target->table, NULL));
    }
    return drv_thrift_count(records) == 0 || drv_metastore_add_partitions(target->metastore, records, error);
}

/* SQL carries neither partitions without rows nor constraints. */
static gboolean add_partitions(gpointer context, const DrvTableStep *step, GError **error)
{
    const Rewrite *self = context;
    DrvHiveJob *job = self->job;
    g_auto(DrvPartitions) source = {0};
    g_auto(DrvPartitions) target = {0};
    g_autoptr(DrvThrift) table = drv_metastore_table(job->target.metastore, job->target.database, step->path, error);

    if (!table || !drv_partitions_load_source(&source, job, self->table, error) ||
        !drv_partitions_load(&target, job->target.metastore, table, error))
        return FALSE;
    return drv_partition_pairs_each((DrvPartitions[]){source, target}, job->selections, add_missing, &target, error);
}

static gboolean add_constraints(gpointer context, const DrvTableStep *step, GError **error)
{
    const Rewrite *self = context;
    const DrvHiveNames names = {self->names->source, step->path, NULL};

    return drv_constraints_mirror(self->job, &names, DRV_CONSTRAINTS_OWN, NULL, error);
}

static const DrvTableOp ops[OP_COUNT] = {
    [RESTRICT] = {.run = restrict_directory},
    [MAKE_STAGING] = {.run = prepare_staging},
    [CREATE_SOURCE_STAGE] = {"call", .run = create_or_drop},
    [UNLOAD] = {"sql", .run = run_sql},
    [COPY] = {"copy", .run = prepare_staging},
    [CREATE_TARGET_STAGE] = {"call", .run = create_or_drop},
    [RESTRICT_TEMPORARY] = {.run = restrict_directory},
    [CREATE_TEMPORARY] = {"call", .run = create_or_drop},
    [LOAD] = {"sql", .run = run_sql},
    [CHECK_LOADED] = {.run = check_rows, .runs_in_dry_run = TRUE},
    [INSERT] = {"sql", .run = run_sql},
    [ADD_PARTITIONS] = {.run = add_partitions},
    [CONSTRAINTS] = {.run = add_constraints, .runs_in_dry_run = TRUE},
    [CHECK_INSERTED] = {.run = check_rows, .runs_in_dry_run = TRUE},
    [RENAME] = {"sql", .run = run_sql},
    [DROP] = {"call", .run = create_or_drop},
    [REMOVE_STAGING] = {.run = remove_staging},
};

static void plan_step(DrvTablePlan *plan, guint op, const char *path)
{
    drv_table_plan_add(plan, (DrvTableStep){op, .path = path}, NULL);
}

static void plan_drop(const Rewrite *self, DrvTablePlan *plan, int side, const char *name)
{
    drv_table_plan_add(plan, (DrvTableStep){DROP, side, name, .number = side}, "drop_table %s.%s",
                       side_of(self, side)->database, name);
}

static void plan_create(DrvTablePlan *plan, guint op, int side, const DrvThrift *table)
{
    drv_table_plan_add(plan, (DrvTableStep){op, .number = side, .value = table}, "create_table %s.%s at %s",
                       drv_table_database(table), drv_table_name(table), drv_table_location(table));
}

static void plan_temporary(const Rewrite *self, DrvTablePlan *plan)
{
    g_autoptr(DrvThrift) temporary =
        drv_warehouse_place(self->warehouse, self->table, self->job->target.database, self->temporary);
    DrvThrift *serde = drv_sd_serde(drv_table_sd(temporary));

    /* IMPORT takes this default for the dump's, but not for the table's. */
    if (serde && !drv_thrift_lookup(drv_serde_parameters(serde), "serialization.format"))
        drv_serde_put(serde, "serialization.format", "1");
    plan_step(plan, RESTRICT_TEMPORARY, drv_table_location(temporary));
    plan_create(plan, CREATE_TEMPORARY, DRV_TARGET, temporary);
    if (self->target)
        plan_drop(self, plan, DRV_TARGET, self->temporary);
}

static void plan_insert(const Rewrite *self, DrvTablePlan *plan, guint op, const char *from, const char *into)
{
    const char *database = self->job->target.database;
    g_autofree char *source = drv_sql_table(database, from), *target = drv_sql_table(database, into);
    g_autofree char *columns = drv_sql_columns(self->table, FALSE), *keys = drv_sql_columns(self->table, TRUE);

    drv_sql_plan(plan, op, DRV_TARGET, "INSERT INTO TABLE %s%s%s%s SELECT %s FROM %s", target,
                 *keys ? " PARTITION (" : "", keys, *keys ? ")" : "", columns, source);
}

/* A stage is an external ORC table over a side's staging, with the partition keys as its last columns. */
static void plan_stage(const Rewrite *self, DrvTablePlan *plan)
{
    g_autofree char *table = drv_sql_table(self->job->source.database, self->names->source);
    g_autofree char *into = drv_sql_table(self->job->source.database, self->stages[DRV_SOURCE]);
    g_autofree char *columns = drv_sql_columns(self->table, FALSE), *where = drv_sql_where(self->job->selections);

    for (int side = DRV_SOURCE; side <= DRV_TARGET; side++) {
        g_autofree char *location = drv_staging_url(&self->staging, side);
        g_autoptr(DrvThrift) stage =
            drv_table_new_orc(self->table, side_of(self, side)->database, self->stages[side], location);
        drv_table_make_external(stage, FALSE);
        plan_create(plan, side == DRV_SOURCE ? CREATE_SOURCE_STAGE : CREATE_TARGET_STAGE, side, stage);
        plan_drop(self, plan, side, self->stages[side]);
    }
    drv_sql_plan(plan, UNLOAD, DRV_SOURCE, "INSERT OVERWRITE TABLE %s SELECT %s FROM %s%s", into, columns, table,
                 where);
    if (!self->target) {
        plan_temporary(self, plan);
        plan_insert(self, plan, LOAD, self->stages[DRV_TARGET], self->temporary);
    }
}

static char *partition_clause(const GPtrArray *selections, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (char **pair = selections ? selections->pdata[0] : NULL; pair && *pair; pair += 2) {
        g_autofree char *key = drv_sql_name(pair[0]), *value = drv_sql_raw_string(pair[1], error);
        if (!value)
            return NULL;
        g_string_append_printf(text, "%s%s = %s%s", text->len ? ", " : " PARTITION (", key, value, pair[2] ? "" : ")");
    }
    return g_strdup(text->str);
}

static gboolean plan_export(const Rewrite *self, DrvTablePlan *plan, GError **error)
{
    DrvHiveJob *job = self->job;
    g_autofree char *table = drv_sql_table(job->source.database, self->names->source);
    g_autofree char *temporary = drv_sql_table(job->target.database, self->temporary);
    g_autofree char *out = drv_staging_url(&self->staging, DRV_SOURCE),
                    *in = drv_staging_url(&self->staging, DRV_TARGET);
    g_autofree char *clause = partition_clause(job->selections, error);
    g_autofree char *to = clause ? drv_sql_raw_string(out, error) : NULL,
                    *from = to ? drv_sql_raw_string(in, error) : NULL;

    if (!from)
        return FALSE;
    drv_sql_plan(plan, UNLOAD, DRV_SOURCE, "EXPORT TABLE %s%s TO %s", table, clause, to);
    plan_temporary(self, plan);
    drv_sql_plan(plan, LOAD, DRV_TARGET, "IMPORT TABLE %s FROM %s", temporary, from);
    return TRUE;
}

static gboolean plan_rows(const Rewrite *self, DrvTablePlan *plan, GError **error)
{
    gboolean is_stage = self->job->method == DRV_HIVE_STAGE;
    const char *name = self->names->target,
               *loaded = self->target && is_stage ? self->stages[DRV_TARGET] : self->temporary;
    g_autofree char *temporary = drv_sql_table(self->job->target.database, self->temporary);
    g_autofree char *final = drv_sql_table(self->job->target.database, name);

    plan_step(plan, MAKE_STAGING, NULL);
    if (is_stage)
        plan_stage(self, plan);
    else if (!plan_export(self, plan, error))
        return FALSE;
    drv_staging_plan_copy(&self->staging, plan, COPY);
    plan_step(plan, CHECK_LOADED, loaded);
    if (self->target) {
        plan_insert(self, plan, INSERT, loaded, name);
        plan_step(plan, CHECK_INSERTED, name);
    } else {
        plan_step(plan, CONSTRAINTS, loaded);
        drv_sql_plan(plan, RENAME, DRV_TARGET, "ALTER TABLE %s RENAME TO %s", temporary, final);
    }
    plan_step(plan, REMOVE_STAGING, NULL);
    return TRUE;
}

/* Removes what a run that has failed, or was killed, has left. */
static gboolean clean_up(Rewrite *self, GError **error)
{
    g_autoptr(DrvTablePlan) plan = drv_table_plan_new(self->job, ops, OP_COUNT, 0);
    const char *names[] = {self->stages[DRV_SOURCE], self->stages[DRV_TARGET], self->temporary};

    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        int index = i == 0 ? DRV_SOURCE : DRV_TARGET;
        const DrvHiveSide *side = side_of(self, index);
        g_autoptr(DrvThrift) table = NULL;
        if (!drv_metastore_find_table(side->metastore, side->database, names[i], &table, error))
            return FALSE;
        if (table)
            plan_drop(self, plan, index, names[i]);
    }
    plan_step(plan, REMOVE_STAGING, NULL);
    return drv_table_plan_run(plan, self, error);
}

static gboolean guard_target(Rewrite *self, gboolean *is_changed, GError **error)
{
    g_auto(DrvPartitions) source = {0};
    DrvRowComparison rows = {0};

    *is_changed = TRUE;
    if (!drv_partitions_load(&source, self->job->source.metastore, self->table, error) ||
        !drv_selections_check(self->job->selections, (DrvPartitions[]){source, {0}}, error))
        return FALSE;
    if (!self->target)
        return TRUE;
    g_autofree char *misfit = drv_definition_difference(drv_table_shape(self->table), drv_table_shape(self->target));
    if (misfit)
        return drv_hive_refuse(error, "drop it there, or use --as with another name",
                               "the target has a table of that name, which differs in %s", misfit);
    if (!drv_sql_compare_rows(self->job, self->table, self->names->target, &rows, error))
        return FALSE;
    drv_sql_report_rows(self->job, self->table, &rows);
    *is_changed = *rows.difference || self->job->dry_run;
    drv_report_add(self->job->report, "rows_equal", *is_changed ? 0 : (gint64)rows.source);
    return !*is_changed || rows.target == 0 ||
           drv_hive_refuse(error, "drop the table there; --method files can bring its own copies up to date",
                           "the target has other rows, and is left as it is: %s", rows.difference);
}

static gboolean begin(Rewrite *self, GError **error)
{
    DrvHiveJob *job = self->job;
    const char *name = self->names->target;
    g_autoptr(DrvThrift) placed = drv_warehouse_place(self->warehouse, self->table, job->target.database, name);

    if (drv_url_is_bucket(drv_table_location(placed)))
        return drv_hive_refuse(error, "use --method files", "this --method does not write to an object store, as %s is",
                               drv_table_location(placed));
    if (!drv_sql_expect_safe(self->table, job->target.database, name, error) ||
        !drv_warehouse_expect_allowed(self->warehouse, self->table, error) ||
        !drv_target_dir_open(&self->dir, job, drv_table_location(placed), FALSE, error))
        return FALSE;
    if (self->dir.is_encrypted && !self->dir.is_parent_encrypted)
        return drv_hive_refuse(error, "use --method files",
                               "%s is an encryption zone of its own, into which no new copy can be renamed",
                               self->dir.location);
    if (!drv_sql_expect_unmasked(job, self->table, error) || !drv_load_dir_limit(job, self->table, &self->limit, error))
        return FALSE;
    self->temporary = drv_hive_own_name(name, "draft");
    self->stages[DRV_SOURCE] = drv_hive_own_name(self->names->source, self->dir.tag);
    self->stages[DRV_TARGET] = drv_hive_own_name(name, "stage");
    return drv_staging_open(&self->staging, job, drv_table_location(self->table), &self->dir, error) &&
           clean_up(self, error) &&
           drv_metastore_find_table(job->target.metastore, job->target.database, name, &self->target, error);
}

gboolean drv_rewrite_migrate(DrvHiveJob *job, const DrvWarehouse *warehouse, const DrvThrift *table,
                             const DrvHiveNames *names, gboolean *is_changed, GError **error)
{
    g_auto(Rewrite) self = {.job = job, .warehouse = warehouse, .table = table, .names = names};
    g_autoptr(DrvTablePlan) plan = drv_table_plan_new(job, ops, OP_COUNT, 0);

    if (!begin(&self, error) || !guard_target(&self, is_changed, error))
        return FALSE;
    if (*is_changed && !plan_rows(&self, plan, error))
        return FALSE;
    if (self.target)
        plan_step(plan, RESTRICT, drv_table_location(self.target));
    plan_step(plan, ADD_PARTITIONS, self.target ? names->target : self.temporary);
    if (drv_table_plan_run(plan, &self, error))
        return TRUE;
    DRV_GRACE_SCOPE();
    clean_up(&self, NULL);
    return FALSE;
}
