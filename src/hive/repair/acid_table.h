/* hive/repair/acid_table.h: the directories of one transactional table on the target, for inspect and repair. */
#pragma once
#include "hive/job.h"
#include "hive/model/partition.h"
#include "hive/model/subtree.h"

typedef struct {
    const char *name; /* of the partition, or "" */
    const char *location;
    const DrvThrift *record; /* of the partition or the table; NULL if the metastore lacks this partition */
    DrvStorage *storage;
    GPtrArray *subtrees; /* neither classified nor filled */
} DrvAcidDirectory;

typedef gboolean (*DrvAcidDirectoryVisit)(const DrvAcidDirectory *directory, gpointer data, GError **error);

typedef struct {
    DrvHiveJob *job;
    DrvThrift *table;
    DrvTableKind kind;
    DrvHiveSnapshot snapshot;
    DrvPartitions partitions[2]; /* only the target's */
    DrvAcidDirectoryVisit visit; /* of the walk under way */
    gpointer data;
} DrvAcidTable;

gboolean drv_acid_table_open(DrvAcidTable *self, DrvHiveJob *job, GError **error);
void drv_acid_table_clear(DrvAcidTable *self);

/* Visits the partitions that the metastore has, and then the directories that look like further ones. */
gboolean drv_acid_table_each(DrvAcidTable *self, DrvAcidDirectoryVisit visit, gpointer data, GError **error);

/* Whether its statistics claim for certain that it has no rows, although it has files. */
gboolean drv_directory_claims_no_rows(const DrvAcidDirectory *self);
