/* hive/model/partition.h: partitions by name, and a table's directories in batches.
 *
 * A name is "key=value/key=value" with Hive's escapes, and so also a relative path. "" stands for the one directory of
 * a table without partitions. */
#pragma once
#include "hive/job.h"
#include "hive/model/definition.h"

/* The keys and values in a name, in turn and without escapes. NULL if it is no partition's name. */
GStrv drv_partition_split(const char *name);

/* The name of a partition of `table`. */
char *drv_partition_name(const DrvThrift *table, const DrvThrift *partition);

/* As drv_partition_split(), for what --partition takes: dt=2024/region=eu, or as in SQL: dt='2024',region='eu'. */
GStrv drv_selection_parse(const char *text, GError **error);

/* Whether a partition has all the values of one of `selections`. NULL selects all. */
gboolean drv_selections_match(const GPtrArray *selections, const char *name);

/* One table's partitions. Zeros are a table that does not exist. */
typedef struct {
    DrvMetastore *metastore;
    const DrvThrift *table;
    const char *location; /* of the table */
    GHashTable *names;    /* to how the metastore spells each */
    DrvHiveJob *job;      /* of a source whose Avro schemas are to be inlined (see hive/model/reference.h); or NULL */
    GHashTable *schemas;
    guint64 memory; /* that it holds of the job's limits */
} DrvPartitions;

gboolean drv_partitions_load(DrvPartitions *self, DrvMetastore *metastore, const DrvThrift *table, GError **error);
gboolean drv_partitions_load_source(DrvPartitions *self, DrvHiveJob *job, const DrvThrift *table, GError **error);
void drv_partitions_clear(DrvPartitions *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvPartitions, drv_partitions_clear)

/* Fails if a selection names a key that the table lacks, or matches nothing on either side. */
gboolean drv_selections_check(const GPtrArray *selections, const DrvPartitions sides[2], GError **error);

/* The names of the directories under `root` that look like partitions of `table`. */
GPtrArray *drv_partitions_discover(DrvStorage *storage, const char *root, const DrvThrift *table, GError **error);

/* A directory on the source and on the target. */
typedef struct {
    const char *name;
    const char *locations[2];    /* NULL where that side lacks it */
    const DrvThrift *records[2]; /* NULL there, and in a table without partitions */
} DrvPartitionPair;

enum { DRV_SOURCE, DRV_TARGET };

/* Visits the directories of either side in order, as arrays of DrvPartitionPair with a bounded number of columns. */
typedef gboolean (*DrvPartitionPairsVisit)(const GPtrArray *pairs, gpointer data, GError **error);
gboolean drv_partition_pairs_each(const DrvPartitions sides[2], const GPtrArray *selections,
                                  DrvPartitionPairsVisit visit, gpointer data, GError **error);

/* How many partitions of this table go into one call. */
guint drv_partitions_batch(const DrvThrift *table);
