#include "hive/formats/private.h"

#include "base/path.h"
#include "hive/model/filesystem.h"
#include "table/files.h"

typedef struct {
    DrvHiveJob *job;
    const DrvThrift *source, *wanted;
    const char *label;
    gboolean is_changed;
} Partitions;

/* The source's partition as the target is to have it. */
static DrvThrift *translate(const Partitions *self, const DrvPartitionPair *pair, GError **error)
{
    g_autofree char *below = drv_table_url_below(drv_table_location(self->source), pair->locations[DRV_SOURCE] ?: "");

    if (!below) {
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, "its partition %s lies outside its directory", pair->name);
        return drv_hint_null(error, "have Hudi register the table's partitions anew");
    }
    g_autofree char *location = drv_path_join(drv_table_location(self->wanted), below);
    return drv_partition_translate(pair->records[DRV_SOURCE], self->wanted, location);
}

static json_t *describe(const DrvThrift *partition)
{
    g_autofree char *location = drv_url_normalize(drv_sd_location(drv_partition_sd(partition)));
    json_t *description = drv_partition_describe(partition);

    json_object_set_new(description, "location", drv_json_text(location));
    return description;
}

static gboolean drop(Partitions *self, const DrvPartitionPair *pair, GError **error)
{
    DrvHiveJob *job = self->job;

    if (!job->deletes)
        return TRUE;
    if (!drv_hive_count_deletes(job, 1, error))
        return FALSE;
    self->is_changed = TRUE;
    drv_report_add(job->report, "partitions_dropped", 1);
    return !drv_hive_step(job, "call", "drop_partition %s", pair->name) ||
           drv_metastore_drop_partition(job->target.metastore, self->wanted,
                                        drv_partition_values(pair->records[DRV_TARGET]), error);
}

static gboolean mirror(const GPtrArray *pairs, gpointer data, GError **error)
{
    Partitions *self = data;
    DrvHiveJob *job = self->job;
    g_autoptr(DrvThrift) added = drv_thrift_new_list(DRV_THRIFT_STRUCT),
                         altered = drv_thrift_new_list(DRV_THRIFT_STRUCT);

    for (guint i = 0; i < pairs->len; i++) {
        const DrvPartitionPair *pair = pairs->pdata[i];
        const DrvThrift *present = pair->records[DRV_TARGET];
        if (!pair->records[DRV_SOURCE]) {
            if (!drop(self, pair, error))
                return FALSE;
            continue;
        }
        g_autoptr(DrvThrift) wanted = translate(self, pair, error);
        if (!wanted)
            return FALSE;
        g_autofree char *difference = present ? drv_definition_difference(describe(wanted), describe(present)) : NULL;
        if (present && !difference)
            continue;
        self->is_changed = TRUE;
        drv_report_add(job->report, "partitions_added", !present);
        if (drv_hive_step(job, "call", "%s_partition %s", present ? "alter" : "add", pair->name))
            drv_thrift_add(present ? altered : added, g_steal_pointer(&wanted));
    }
    if (drv_thrift_count(added) > 0 && !drv_metastore_add_partitions(job->target.metastore, added, error))
        return FALSE;
    return drv_thrift_count(altered) == 0 ||
           drv_metastore_alter_partitions(job->target.metastore, self->wanted, altered, error);
}

static gboolean compare(const GPtrArray *pairs, gpointer data, GError **error)
{
    const Partitions *self = data;

    for (guint i = 0; i < pairs->len; i++) {
        const DrvPartitionPair *pair = pairs->pdata[i];
        const DrvThrift *source = pair->records[DRV_SOURCE], *present = pair->records[DRV_TARGET];
        g_autofree char *label = g_strconcat(self->label, "/", pair->name, NULL);
        if (!source || !present) {
            drv_hive_differ(self->job, source ? "missing" : "extra", label, "only the %s has this partition",
                            source ? "source" : "target");
            continue;
        }
        g_autoptr(DrvThrift) wanted = translate(self, pair, error);
        if (!wanted)
            return FALSE;
        g_autofree char *difference = drv_definition_difference(describe(wanted), describe(present));
        if (difference)
            drv_hive_differ(self->job, "definition", label, "%s", difference);
    }
    return TRUE;
}

static gboolean each_pair(Partitions *self, const DrvThrift *target, DrvPartitionPairsVisit visit, GError **error)
{
    DrvPartitions sides[2] = {{0}, {0}};

    if (drv_table_key_count(self->source) == 0 || drv_format_of(self->source) != DRV_FORMAT_HUDI)
        return TRUE;
    gboolean ok = drv_partitions_load_source(&sides[DRV_SOURCE], self->job, self->source, error);
    if (ok && target)
        ok = drv_partitions_load(&sides[DRV_TARGET], self->job->target.metastore, target, error);
    ok = ok && drv_partition_pairs_each(sides, NULL, visit, self, error);
    drv_partitions_clear(&sides[DRV_SOURCE]);
    drv_partitions_clear(&sides[DRV_TARGET]);
    return ok;
}

gboolean drv_format_mirror_partitions(DrvHiveJob *job, const DrvThrift *source, const DrvThrift *target,
                                      const DrvThrift *wanted, gboolean *is_changed, GError **error)
{
    Partitions self = {.job = job, .source = source, .wanted = wanted};
    gboolean ok = each_pair(&self, target, mirror, error);

    *is_changed |= self.is_changed;
    return ok;
}

gboolean drv_format_compare_partitions(DrvHiveJob *job, const DrvThrift *const tables[2], const char *label,
                                       GError **error)
{
    Partitions self = {job, tables[DRV_SOURCE], tables[DRV_TARGET], label, FALSE};

    return each_pair(&self, tables[DRV_TARGET], compare, error);
}
