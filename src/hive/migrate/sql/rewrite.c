#include "hive/migrate/sql/rewrite.h"

#include "base/failpoint.h"
#include "hive/migrate/metadata/constraint.h"
#include "hive/migrate/sql/load_dir.h"
#include "hive/migrate/sql/rows.h"
#include "hive/migrate/sql/staging.h"
#include "hive/model/partition.h"
#include "hive/model/sql.h"

#define MANY "1000000"

/* With the merge of small files on, Hive 4's EXPORT can lose rows and report success. */
#define SETTINGS                                                                                                       \
    "hive.merge.mapfiles", "false", "hive.exec.dynamic.partition.mode", "nonstrict",                                   \
        "hive.exec.max.dynamic.partitions", MANY, "hive.exec.max.dynamic.partitions.pernode", MANY
static const char *const settings[] = {SETTINGS, NULL};

/* Hive 3 knows only the proleptic calendar and states none in its files, so Hive 4 must be told to read and write
 * the stage by that. */
#define READ_PROLEPTIC "orc.proleptic.gregorian.default", "true"
static const char *const reading_hive_3[] = {SETTINGS, READ_PROLEPTIC, NULL};
static const char *const writing_for_hive_3[] = {SETTINGS, "orc.proleptic.gregorian", "true", NULL};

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

/* Takes `table`. */
static gboolean create(Rewrite *self, const DrvHiveSide *side, DrvThrift *table, GError **error)
{
    g_autoptr(DrvThrift) owned = table;

    return !drv_hive_step(self->job, "call", "create_table %s.%s at %s", side->database, drv_table_name(table),
                          drv_table_location(table)) ||
           drv_metastore_create_table(side->metastore, owned, error);
}

static gboolean drop(Rewrite *self, const DrvHiveSide *side, const char *name, GError **error)
{
    g_autoptr(DrvThrift) table = NULL;

    return drv_metastore_find_table(side->metastore, side->database, name, &table, error) &&
           (!table || !drv_hive_step(self->job, "call", "drop_table %s.%s", side->database, name) ||
            drv_metastore_drop_table(side->metastore, side->database, name, error));
}

/* The tables go before the directories that they lie in. */
static gboolean clean_up(Rewrite *self, GError **error)
{
    if (!drop(self, &self->job->source, self->stages[DRV_SOURCE], error) ||
        !drop(self, &self->job->target, self->stages[DRV_TARGET], error) ||
        !drop(self, &self->job->target, self->temporary, error))
        return FALSE;
    return drv_staging_remove(&self->staging, DRV_SOURCE, error) &&
           drv_staging_remove(&self->staging, DRV_TARGET, error);
}

static gboolean create_temporary(Rewrite *self, GError **error)
{
    DrvThrift *temporary =
        drv_warehouse_place(self->warehouse, self->table, self->job->target.database, self->temporary);
    DrvThrift *serde = drv_sd_serde(drv_table_sd(temporary));

    /* IMPORT takes this default for the dump's, but not for the table's. */
    if (serde && !drv_thrift_lookup(drv_serde_parameters(serde), "serialization.format"))
        drv_serde_put(serde, "serialization.format", "1");
    if (!drv_load_dir_restrict(self->job, drv_table_location(temporary), self->limit, error)) {
        drv_thrift_free(temporary);
        return FALSE;
    }
    return create(self, &self->job->target, temporary, error);
}

/* An external ORC table over a side's staging, with the partition keys as its last columns. */
static gboolean create_stage(Rewrite *self, int index, GError **error)
{
    g_autofree char *location = drv_staging_url(&self->staging, index);
    const DrvHiveSide *side = index == DRV_SOURCE ? &self->job->source : &self->job->target;
    DrvThrift *table = drv_table_new_orc(self->table, side->database, self->stages[index], location);

    drv_table_make_external(table, FALSE);
    return create(self, side, table, error);
}

static gboolean insert(Rewrite *self, const char *from, const char *into, GError **error)
{
    DrvHiveSide *side = &self->job->target;
    g_autofree char *source = drv_sql_table(side->database, from), *target = drv_sql_table(side->database, into);
    g_autofree char *columns = drv_sql_columns(self->table, FALSE), *keys = drv_sql_columns(self->table, TRUE);

    return drv_sql_run(self->job, side, is_hive_3(&self->job->source) ? reading_hive_3 : settings, error,
                       "INSERT INTO TABLE %s%s%s%s SELECT %s FROM %s", target, *keys ? " PARTITION (" : "", keys,
                       *keys ? ")" : "", columns, source);
}

static gboolean run_stage(Rewrite *self, GError **error)
{
    DrvHiveSide *side = &self->job->source;
    g_autofree char *table = drv_sql_table(side->database, self->names->source);
    g_autofree char *stage = drv_sql_table(side->database, self->stages[DRV_SOURCE]);
    g_autofree char *columns = drv_sql_columns(self->table, FALSE), *where = drv_sql_where(self->job->selections);

    if (!create_stage(self, DRV_SOURCE, error) ||
        !drv_sql_run(self->job, side, is_hive_3(&self->job->target) ? writing_for_hive_3 : settings, error,
                     "INSERT OVERWRITE TABLE %s SELECT %s FROM %s%s", stage, columns, table, where))
        return FALSE;
    if (!drv_staging_copy(&self->staging, error) || !create_stage(self, DRV_TARGET, error))
        return FALSE;
    return self->target ||
           (create_temporary(self, error) && insert(self, self->stages[DRV_TARGET], self->temporary, error));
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

static gboolean run_export(Rewrite *self, GError **error)
{
    DrvHiveJob *job = self->job;
    g_autofree char *table = drv_sql_table(job->source.database, self->names->source);
    g_autofree char *temporary = drv_sql_table(job->target.database, self->temporary);
    g_autofree char *out = drv_staging_url(&self->staging, DRV_SOURCE),
                    *in = drv_staging_url(&self->staging, DRV_TARGET);
    g_autofree char *clause = partition_clause(job->selections, error);
    g_autofree char *to = clause ? drv_sql_raw_string(out, error) : NULL,
                    *from = to ? drv_sql_raw_string(in, error) : NULL;

    if (!from || !drv_sql_run(job, &job->source, settings, error, "EXPORT TABLE %s%s TO %s", table, clause, to))
        return FALSE;
    return drv_staging_copy(&self->staging, error) && create_temporary(self, error) &&
           drv_sql_run(job, &job->target, settings, error, "IMPORT TABLE %s FROM %s", temporary, from);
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
static gboolean complete(Rewrite *self, const char *name, GError **error)
{
    DrvHiveJob *job = self->job;
    g_auto(DrvPartitions) source = {0};
    g_auto(DrvPartitions) target = {0};

    if (job->dry_run)
        return TRUE;
    g_autoptr(DrvThrift) table = drv_metastore_table(job->target.metastore, job->target.database, name, error);
    if (!table || !drv_partitions_load_source(&source, job, self->table, error) ||
        !drv_partitions_load(&target, job->target.metastore, table, error) ||
        !drv_partition_pairs_each((DrvPartitions[]){source, target}, job->selections, add_missing, &target, error))
        return FALSE;
    return self->target ||
           drv_constraints_mirror(job, &(DrvHiveNames){self->names->source, name}, DRV_CONSTRAINTS_OWN, NULL, error);
}

static gboolean publish(Rewrite *self, GError **error)
{
    DrvHiveJob *job = self->job;
    const char *name = self->names->target;
    const char *loaded = self->target && job->method == DRV_HIVE_STAGE ? self->stages[DRV_TARGET] : self->temporary;
    g_autofree char *temporary = drv_sql_table(job->target.database, self->temporary);
    g_autofree char *final = drv_sql_table(job->target.database, name);
    static const char *const proleptic[] = {READ_PROLEPTIC};
    DrvRowComparison uncounted = {.target_setting = is_hive_3(&job->source) ? proleptic : NULL};

    if (!drv_failpoint("hive-loaded", error) ||
        !drv_sql_expect_same_rows(job, self->table, loaded, self->target ? &uncounted : NULL, error))
        return FALSE;
    if (self->target)
        return insert(self, loaded, name, error) && complete(self, name, error) &&
               drv_sql_expect_same_rows(job, self->table, name, NULL, error);
    return complete(self, self->temporary, error) &&
           drv_sql_run(job, &job->target, NULL, error, "ALTER TABLE %s RENAME TO %s", temporary, final);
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

    if (!begin(&self, error) || !guard_target(&self, is_changed, error))
        return FALSE;
    if (self.target && !drv_load_dir_restrict(job, drv_table_location(self.target), self.limit, error))
        return FALSE;
    if (!*is_changed)
        return complete(&self, names->target, error);
    gboolean is_done = drv_staging_make(&self.staging, DRV_SOURCE, "", error) &&
                       (job->method == DRV_HIVE_STAGE ? run_stage : run_export)(&self, error) && publish(&self, error);
    DRV_GRACE_SCOPE();
    return clean_up(&self, is_done ? error : NULL) && is_done;
}
