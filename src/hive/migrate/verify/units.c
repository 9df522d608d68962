/* A table whose units are switched: the files of each, wherever in the table's directory it is now. */
#include "hive/migrate/verify/private.h"

#include "base/path.h"
#include "hive/migrate/sql/load_dir.h"
#include "hive/migrate/unit.h"
#include "hive/model/filesystem.h"

/* The source has no such files, so they are compared with what was recorded when their rows were. */
static gboolean compare_flattened(DrvTableComparison *self, const DrvPartitionPair *pair, const DrvUnit *source,
                                  const DrvUnit *target, GError **error)
{
    DrvHiveJob *job = self->job;
    g_autofree char *label = drv_path_join(self->label, pair->name);
    DrvUnitRecord record = {0};
    guint64 checksums = 0;

    if (!drv_unit_sum_checksums(target, &checksums, error))
        return FALSE;
    if (!drv_unit_record_parse(drv_unit_record_of(pair, self->tables[DRV_TARGET]), &record) ||
        record.outline != target->outline || record.checksums != checksums) {
        drv_hive_differ(job, "contents", label, "its files are not those that were flattened");
    } else if (record.source != source->fingerprint && !drv_compares_rows(job)) {
        drv_hive_differ(job, "contents", label, "the source has written or compacted it since it was flattened");
    } else {
        job->report->files_equal += g_hash_table_size(target->files);
        job->report->bytes_equal += target->bytes;
    }
    return TRUE;
}

static gboolean compare_unit(gpointer item, gpointer data, GError **error)
{
    DrvTableComparison *self = data;
    const DrvPartitionPair *pair = item;
    const char *const *locations = pair->locations;
    g_auto(DrvUnit) source = {0}, target = {0};

    if (drv_compare_points_at_source(self, pair->name, locations[DRV_SOURCE], locations[DRV_TARGET]))
        return TRUE;
    if (!drv_unit_list_source(&source, self->job, self->tables[DRV_SOURCE], &self->snapshots[DRV_SOURCE],
                              locations[DRV_SOURCE], error) ||
        !drv_unit_list(&target, &self->job->target, locations[DRV_TARGET], error))
        return FALSE;
    gboolean had_files = !*pair->name || target.outline != 0 || drv_partition_had_files(pair->records[DRV_SOURCE]);
    if (!source.directory && had_files)
        return drv_fail_missing_directory(locations[DRV_SOURCE], error);
    if (drv_table_is_flattened(self->tables[DRV_SOURCE]))
        return compare_flattened(self, pair, &source, &target, error);
    g_autoptr(GList) names = drv_keys_of_both(source.files, target.files);
    for (GList *each = names; each; each = each->next) {
        g_autofree char *path = drv_path_join(pair->name, each->data);
        const DrvEntry *copy = g_hash_table_lookup(target.files, each->data);
        if (!drv_compare_file(self, path, g_hash_table_lookup(source.files, each->data), copy, error) ||
            !drv_compare_paths_in(self, path, copy, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean compare_batch(const GPtrArray *pairs, gpointer data, GError **error)
{
    DrvTableComparison *self = data;
    DrvHiveJob *job = self->job;
    g_autoptr(GPtrArray) copied = g_ptr_array_new();

    for (guint i = 0; i < pairs->len; i++) {
        DrvPartitionPair *pair = pairs->pdata[i];
        g_autofree char *usual = NULL, *label = drv_path_join(self->label, pair->name);
        if (!drv_layout_add(&self->layout, pair, &usual, error) ||
            !drv_date_check_include(&self->dates, pair->records[DRV_SOURCE], error))
            return FALSE;
        if (!drv_selections_match(job->selections, pair->name) || !drv_compare_presence(self, pair))
            continue;
        drv_compare_definitions(job, label, drv_partition_describe(pair->records[DRV_SOURCE]),
                                drv_partition_describe(pair->records[DRV_TARGET]));
        if (drv_layout_is_copied(&self->layout, usual))
            g_ptr_array_add(copied, pair);
        else
            drv_compare_location(self, pair->name, usual, pair->locations[DRV_TARGET]);
    }
    return drv_hive_in_parallel(job, copied, compare_unit, self, error);
}

static gboolean compare_flat_directory(DrvTableComparison *self, GError **error)
{
    DrvHiveJob *job = self->job;
    const DrvThrift *source = self->tables[DRV_SOURCE];
    g_autoptr(DrvAccessLimit) limit = NULL;
    g_autoptr(DrvEntry) target = NULL;

    if (!drv_hive_snapshot_take(&self->snapshots[DRV_SOURCE], job->source.metastore, job->source.database,
                                drv_table_name(source), error))
        return FALSE;
    if (self->dir.is_object_store)
        return TRUE;
    return drv_load_dir_limit(job, source, &limit, error) &&
           drv_hive_find_directory(&job->target, self->dir.location, &target, error) &&
           drv_compare_rights(self, "", target, limit, error);
}

gboolean drv_compare_units(DrvTableComparison *self, GError **error)
{
    const DrvThrift *target = self->tables[DRV_TARGET];

    /* Hive goes by the one location, and Spark by the other. */
    if (drv_table_path(self->tables[DRV_SOURCE]) && !drv_table_has_placeholder(target))
        drv_compare_location(self, "", drv_table_stated_location(target), drv_table_path(target) ?: "no path");
    if (drv_table_is_flattened(self->tables[DRV_SOURCE]) && !compare_flat_directory(self, error))
        return FALSE;
    return drv_unit_pairs_each(self->partitions, compare_batch, self, error);
}
