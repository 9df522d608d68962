#include "hive/repair/acid_table.h"

#include "base/path.h"

gboolean drv_acid_table_open(DrvAcidTable *self, DrvHiveJob *job, GError **error)
{
    DrvHiveSide *side = &job->target;

    drv_acid_table_clear(self);
    self->job = job;
    self->table = drv_metastore_table(side->metastore, side->database, side->table, error);
    if (!self->table || !drv_hive_side_probe(side, error))
        return FALSE;
    self->kind = drv_table_kind(self->table);
    if (!drv_kind_is_transactional(self->kind))
        return drv_fail(error, DRV_ERROR_FAILED, "%s.%s is a %s, which has no write ids", side->database, side->table,
                        drv_kind_name(self->kind));
    if (!side->has_write_ids)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the ACID tables of Hive 1 and 2 are not supported");
    return drv_hive_snapshot_take(&self->snapshot, side->metastore, side->database, side->table, error) &&
           drv_partitions_load(&self->partitions[DRV_TARGET], side->metastore, self->table, error);
}

void drv_acid_table_clear(DrvAcidTable *self)
{
    drv_partitions_clear(&self->partitions[DRV_TARGET]);
    drv_hive_snapshot_clear(&self->snapshot);
    g_clear_pointer(&self->table, drv_thrift_free);
}

static gboolean visit_one(const DrvAcidTable *self, const char *name, const char *location, const DrvThrift *record,
                          GError **error)
{
    g_autofree char *path = NULL;
    DrvStorage *storage = drv_hive_side_locate(&self->job->target, location, &path, error);
    g_autoptr(GPtrArray) subtrees = storage ? drv_subtrees_list(storage, path, self->kind, error) : NULL;

    return subtrees && self->visit(&(DrvAcidDirectory){name, location, record, storage, subtrees}, self->data, error);
}

static gboolean visit_batch(const GPtrArray *pairs, gpointer data, GError **error)
{
    const DrvAcidTable *self = data;

    for (guint i = 0; i < pairs->len; i++) {
        const DrvPartitionPair *pair = pairs->pdata[i];
        if (pair->locations[DRV_TARGET] &&
            !visit_one(self, pair->name, pair->locations[DRV_TARGET], pair->records[DRV_TARGET] ?: self->table, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_acid_table_each(DrvAcidTable *self, DrvAcidDirectoryVisit visit, gpointer data, GError **error)
{
    const char *root = drv_table_location(self->table);
    g_autofree char *path = NULL;
    DrvStorage *storage = drv_hive_side_locate(&self->job->target, root, &path, error);
    g_autoptr(GPtrArray) names = storage ? drv_partitions_discover(storage, path, self->table, error) : NULL;

    self->visit = visit;
    self->data = data;
    if (!names || !drv_partition_pairs_each(self->partitions, NULL, visit_batch, self, error))
        return FALSE;
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *location = drv_path_join(root, names->pdata[i]);
        if (!g_hash_table_contains(self->partitions[DRV_TARGET].names, names->pdata[i]) &&
            !visit_one(self, names->pdata[i], location, NULL, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_directory_claims_no_rows(const DrvAcidDirectory *self)
{
    const DrvThrift *parameters =
        *self->name ? drv_partition_parameters(self->record) : drv_table_parameters(self->record);

    return self->subtrees->len > 0 && drv_thrift_lookup(parameters, "COLUMN_STATS_ACCURATE") &&
           g_strcmp0(drv_thrift_lookup(parameters, "numRows"), "0") == 0;
}
