#include "hive/migrate/files/switch/flatten.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "hive/migrate/sql/rows.h"
#include "hive/migrate/sql/staging.h"
#include "hive/model/sql.h"

#define PARTITIONS_IN_A_QUERY 100 /* Hive's parser recurses once for each OR */

struct DrvFlattening {
    DrvHiveJob *job;
    const DrvPartitions *source;
    const DrvTargetDir *dir;
    DrvStaging staging;
    char *stage; /* the external table's name, once it may exist */
    DrvMutex mutex;
    GHashTable *names;
};

DrvFlattening *drv_flattening_new(DrvHiveJob *job, const DrvPartitions *source, const DrvTargetDir *dir)
{
    return DRV_NEW(DrvFlattening, job, source, dir, .staging.is_source_only = TRUE,
                   .names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL));
}

static gboolean clean_up(DrvFlattening *self, GError **error)
{
    const DrvHiveSide *side = &self->job->source;
    g_autoptr(DrvThrift) stage = NULL;

    if (!drv_metastore_find_table(side->metastore, side->database, self->stage, &stage, error))
        return FALSE;
    if (stage && !drv_metastore_unregister_table(side->metastore, side->database, self->stage, error))
        return FALSE;
    return drv_staging_remove(&self->staging, DRV_SOURCE, error);
}

void drv_flattening_free(DrvFlattening *self)
{
    g_autoptr(GError) error = NULL;

    DRV_GRACE_SCOPE();
    if (self->stage && !self->job->dry_run && !clean_up(self, &error))
        drv_warn("the table %s.%s stays on the source: %s", self->job->source.database, self->stage, error->message);
    drv_staging_clear(&self->staging);
    g_hash_table_unref(self->names);
    g_free(self->stage);
    g_free(self);
}

void drv_flattening_add(DrvFlattening *self, const char *name)
{
    DRV_GUARD(&self->mutex);
    g_hash_table_add(self->names, g_strdup(name));
}

char *drv_flattening_url(const DrvFlattening *self, const char *name)
{
    g_autofree char *root = drv_staging_url(&self->staging, DRV_SOURCE);

    return drv_path_join(root, name);
}

static gboolean create_stage(DrvFlattening *self, GError **error)
{
    DrvHiveJob *job = self->job;
    const DrvThrift *table = self->source->table;

    if (!drv_staging_open(&self->staging, job, drv_table_location(table), self->dir, error))
        return FALSE;
    self->stage = drv_hive_own_name(drv_table_name(table), self->dir->tag);
    g_autofree char *location = drv_staging_url(&self->staging, DRV_SOURCE);
    g_autoptr(DrvThrift) stage = drv_table_translate(table, job->source.database, self->stage, location);
    drv_table_make_external(stage, FALSE);
    if (!drv_hive_step(job, "call", "create_table %s.%s at %s, on the source", job->source.database, self->stage,
                       location))
        return TRUE;
    return clean_up(self, error) && drv_staging_make(&self->staging, DRV_SOURCE, "", error) &&
           drv_metastore_create_table(job->source.metastore, stage, error);
}

/* `selections` is NULL for all rows. */
static gboolean select_rows(const DrvFlattening *self, GPtrArray *selections, GError **error)
{
    static const char *const settings[] = {DRV_SQL_WRITE_SETTINGS, "hive.stats.autogather", "false", NULL};
    const DrvThrift *table = self->source->table;
    DrvHiveJob within = *self->job; /* which compares two tables of the source */
    DrvRowComparison rows = {0};
    g_autofree char *from = drv_sql_table(within.source.database, drv_table_name(table));
    g_autofree char *into = drv_sql_table(within.source.database, self->stage);
    g_autofree char *columns = drv_sql_columns(table, FALSE), *keys = drv_sql_columns(table, TRUE);
    g_autofree char *where = drv_sql_where(selections);
    g_autofree char *sql = g_strdup_printf("INSERT OVERWRITE TABLE %s%s%s%s SELECT %s FROM %s%s", into,
                                           *keys ? " PARTITION (" : "", keys, *keys ? ")" : "", columns, from, where);

    if (!drv_sql_announce(self->job, &self->job->source, sql))
        return TRUE;
    within.target = within.source;
    within.selections = selections;
    within.verbose = FALSE;
    if (!drv_hive_server_run(within.source.server, sql, settings, NULL, NULL, error) ||
        !drv_failpoint("hive-flattened", error) || !drv_sql_compare_rows(&within, table, self->stage, &rows, error))
        return FALSE;
    if (*rows.difference)
        return drv_hive_fail(error, "if the source was written meanwhile, run the command again",
                             "the flattened rows are not the table's: %s", rows.difference);
    drv_report_add(self->job->report, "rows_equal", (gint64)rows.source);
    return TRUE;
}

static gboolean select_all(const DrvFlattening *self, GError **error)
{
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(self->names), (GCompareFunc)strcmp);
    g_autoptr(GPtrArray) selections = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);

    if (g_hash_table_size(self->names) == g_hash_table_size(self->source->names))
        return select_rows(self, NULL, error);
    for (GList *each = names; each; each = each->next) {
        g_ptr_array_add(selections, drv_partition_split(each->data));
        if (each->next && selections->len < PARTITIONS_IN_A_QUERY)
            continue;
        if (!select_rows(self, selections, error))
            return FALSE;
        g_ptr_array_set_size(selections, 0);
    }
    return TRUE;
}

/* Hive may spell a value otherwise than the partition that it came from, as 1 for 01. Its rows would be missed. */
static gboolean expect_known_partitions(const DrvFlattening *self, GError **error)
{
    const DrvLocation *place = &self->staging.places[DRV_SOURCE];
    g_autoptr(GPtrArray) written = drv_partitions_discover(place->storage, place->path, self->source->table, error);

    for (guint i = 0; written && i < written->len; i++) {
        if (!g_hash_table_contains(self->names, written->pdata[i]))
            return drv_hive_refuse(error, "rename that partition on the source, so that its value is spelt so",
                                   "Hive has put rows into %s, which is not the name of the partition that they are in",
                                   (const char *)written->pdata[i]);
    }
    return written != NULL;
}

/* Otherwise the partitions that were flattened would be of a later moment than those that were not. */
static gboolean expect_unwritten(const DrvFlattening *self, const DrvValidIds *before, GError **error)
{
    const DrvHiveSide *side = &self->job->source;
    g_auto(DrvHiveSnapshot) now = {0};

    if (!drv_hive_snapshot_take(&now, side->metastore, side->database, drv_table_name(self->source->table), error))
        return FALSE;
    return drv_ids_committed(&now.writes, 1, G_MAXINT64) == drv_ids_committed(before, 1, G_MAXINT64) ||
           drv_hive_fail(error, "run the command again, or stop the table's writers",
                         "it was written while it was flattened");
}

gboolean drv_flattening_run(DrvFlattening *self, const DrvHiveSnapshot *snapshot, GError **error)
{
    DrvHiveJob *job = self->job;
    const DrvThrift *table = self->source->table;

    if (g_hash_table_size(self->names) == 0)
        return TRUE;
    if (!drv_sql_expect_safe(table, job->source.database, drv_table_name(table), error) ||
        !drv_sql_expect_unmasked(job, table, error))
        return FALSE;
    if (!create_stage(self, error) || !select_all(self, error))
        return FALSE;
    return job->dry_run || (expect_unwritten(self, &snapshot->writes, error) && expect_known_partitions(self, error));
}
