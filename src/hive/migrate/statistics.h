/* hive/migrate/statistics.h: the statistics of a table, its partitions and their columns, for a copy with the same
 * rows.
 *
 * Hive plans with any numbers that it finds, and answers count(*) and the like from those marked as accurate. So the
 * numbers travel, and the mark only where it is proved. Whoever changes a copy's rows clears them beforehand. What
 * ANALYZE has found on the target stays until then. */
#pragma once
#include "hive/client/valid_ids.h"
#include "hive/model/partition.h"

#define DRV_SIZE_UNKNOWN (-1)

typedef struct {
    DrvHiveJob *job;
    const DrvPartitions *source;
    const char *name;                /* on the target */
    const DrvHiveSnapshot *snapshot; /* that was copied; NULL if the source's table is not transactional */
    gboolean is_whole;               /* the copy has all of the source's partitions, and no others */

    /* The bytes that Hive reads in the target's partition, or DRV_SIZE_UNKNOWN where drover does not keep its files. */
    gint64 (*measure)(const DrvPartitionPair *pair, const DrvThrift *target, gpointer data);
    gpointer data;
} DrvStatisticsCopy;

/* Of the statistics in the parameters of the source's table or partition. 0 if it has none that are worth a call. */
guint64 drv_statistics_fingerprint(const char *partition, const DrvThrift *parameters);

/* `*is_complete` is FALSE if some must wait for a later run. A metastore that refuses them gives a warning. */
gboolean drv_statistics_copy(const DrvStatisticsCopy *copy, gboolean *is_complete, GError **error);
