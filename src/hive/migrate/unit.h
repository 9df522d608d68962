/* hive/migrate/unit.h: the files of one partition, or of a table without partitions, as a whole.
 *
 * Where files cannot be renamed into place, a unit that has changed is written to another directory, and its location
 * is switched in the metastore. What it is a copy of is recorded in the same step, in one of its parameters. */
#pragma once
#include "hive/model/partition.h"
#include "hive/model/subtree.h"

#define DRV_UNIT_PARAMETER "drover.files"

typedef struct {
    guint64 source;    /* the fingerprint of what it was made of */
    guint64 outline;   /* of its files */
    guint64 checksums; /* of their names and CRCs, if they were flattened; else 0 */
    guint64 bytes;     /* that Hive reads */
} DrvUnitRecord;

/* FALSE if `text` is NULL, or no record. */
gboolean drv_unit_record_parse(const char *text, DrvUnitRecord *record);
char *drv_unit_record_print(const DrvUnitRecord *record);

/* The text of the target's record for this pair; of `table` if the pair stands for that. */
const char *drv_unit_record_of(const DrvPartitionPair *pair, const DrvThrift *table);

typedef struct {
    DrvEntry *directory; /* NULL if it is missing */
    GHashTable *files;   /* from each path in the directory to its DrvEntry */
    guint64 fingerprint; /* of their paths, sizes and mtimes */
    guint64 outline;     /* of their paths and sizes */
    guint64 bytes;       /* that Hive reads */
} DrvUnit;

gboolean drv_unit_list(DrvUnit *self, DrvHiveSide *side, const char *url, GError **error);

/* Of the source's `table`. If that is flattened, the files are those that a reader with `snapshot` uses, and the
 * fingerprint covers the columns too. */
gboolean drv_unit_list_source(DrvUnit *self, DrvHiveJob *job, const DrvThrift *table, const DrvHiveSnapshot *snapshot,
                              const char *url, GError **error);
void drv_unit_clear(DrvUnit *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvUnit, drv_unit_clear)

gboolean drv_unit_sum_checksums(const DrvUnit *self, guint64 *sum, GError **error);

/* Whether the table's directory is one unit: it has no partitions, or Spark finds them without the metastore. */
gboolean drv_table_is_one_unit(const DrvPartitions *source);

/* Visits the pairs of a table's units: those of its partitions, or the one that has no name. */
gboolean drv_unit_pairs_each(const DrvPartitions sides[2], DrvPartitionPairsVisit visit, gpointer data, GError **error);

/* By size and checksum. Either may be NULL, or a directory, and then they differ. */
gboolean drv_files_are_equal(const DrvEntry *source, const DrvEntry *target, gboolean *are_equal, GError **error);
