#include "hive/migrate/sql/load_dir.h"

#include "base/path.h"
#include "hive/model/partition.h"
#include "hive/model/subtree.h"
#include "hive/model/target_dir.h"

#define READ_AND_SEARCH 5

typedef struct {
    DrvHiveJob *job;
    const char *root;
    DrvAccessLimit **limit;
} Walk;

static gboolean add_partitions(const GPtrArray *pairs, gpointer data, GError **error)
{
    const Walk *walk = data;

    for (guint i = 0; i < pairs->len; i++) {
        const DrvPartitionPair *pair = pairs->pdata[i];
        const char *location = pair->locations[DRV_SOURCE];
        g_autoptr(DrvEntry) entry = NULL;
        g_autoptr(DrvAccessLimit) limit = NULL;
        g_autoptr(GError) local = NULL;
        if (!pair->records[DRV_SOURCE])
            continue;
        /* What drover's user may not see is for Hive alone. */
        if (!drv_hive_find_directory(&walk->job->source, location, &entry, &local) &&
            !drv_error_is(local, DRV_ERROR_DENIED))
            return drv_propagate(error, &local);
        if (local)
            limit = drv_limit_parse("");
        else if (!entry && drv_partition_had_files(pair->records[DRV_SOURCE]))
            return drv_fail_missing_directory(location, error);
        else if (entry && !drv_path_below(walk->root, location) && !drv_limit_read_tree(entry, &limit, error))
            return FALSE;
        drv_limit_require(walk->limit, limit, READ_AND_SEARCH);
    }
    return TRUE;
}

gboolean drv_load_dir_limit(DrvHiveJob *job, const DrvThrift *table, DrvAccessLimit **limit, GError **error)
{
    const char *location = drv_table_location(table) ?: "";
    g_autoptr(DrvEntry) entry = NULL;
    g_auto(DrvPartitions) partitions = {0};

    if (!drv_hive_find_directory(&job->source, location, &entry, error))
        return FALSE;
    if (!entry)
        return drv_fail_missing_directory(location, error);
    return drv_limit_read_tree(entry, limit, error) &&
           drv_partitions_load(&partitions, job->source.metastore, table, error) &&
           drv_partition_pairs_each((DrvPartitions[]){partitions, {0}}, job->selections, add_partitions,
                                    &(Walk){job, location, limit}, error);
}

gboolean drv_load_dir_restrict(DrvHiveJob *job, const char *location, const DrvAccessLimit *limit, GError **error)
{
    g_auto(DrvTargetDir) dir = {0};
    g_autoptr(DrvEntry) entry = NULL;

    if (!drv_target_dir_open_read_only(&dir, job, location, FALSE, error) ||
        !drv_hive_find_directory(&job->target, location, &entry, error))
        return FALSE;
    return (entry ? drv_ownership_restrict : drv_ownership_make)(dir.owner, dir.path, limit, error);
}
