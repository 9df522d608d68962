/* hive/migrate/verify/private.h: what the parts of hive verify share. */
#pragma once
#include "hive/client/valid_ids.h"
#include "hive/migrate/layout.h"
#include "hive/migrate/shared_dirs.h"
#include "hive/model/dates/check.h"
#include "hive/model/partition.h"
#include "hive/model/target_dir.h"
#include "hive/model/warehouse.h"

/* Of one table. */
typedef struct {
    DrvHiveJob *job;
    const DrvWarehouse *warehouse;
    DrvSharedDirs *shared_dirs;
    const DrvHiveNames *names;
    const char *label;
    const DrvThrift *tables[2];
    DrvTableKind kind;
    DrvPartitions partitions[2];
    DrvTargetDir dir;
    DrvDateCheck dates;
    atomic_bool has_reported_dates;
    DrvHiveSnapshot snapshots[2]; /* of a transactional table */
    DrvLayout layout;             /* of another */
    gboolean is_shared;           /* the directory being walked is another table's, with that one's rights */
} DrvTableComparison;

/* Partitions, files and their rights. */
gboolean drv_compare_transactional(DrvTableComparison *self, GError **error);
gboolean drv_compare_tree(DrvTableComparison *self, GError **error);

gboolean drv_compare_units(DrvTableComparison *self, GError **error);

static inline gboolean drv_compares_rows(const DrvHiveJob *job)
{
    return job->source.server && job->target.server;
}

/* The rest are for any thread, and report what differs. Paths are relative to the table. */

/* FALSE if only one side has the partition. */
gboolean drv_compare_presence(const DrvTableComparison *self, const DrvPartitionPair *pair);

/* It takes both. */
void drv_compare_definitions(DrvHiveJob *job, const char *label, json_t *source, json_t *target);
gboolean drv_compare_rights(const DrvTableComparison *self, const char *path, const DrvEntry *target,
                            const DrvAccessLimit *limit, GError **error);

/* Either may be NULL. */
gboolean drv_compare_file(DrvTableComparison *self, const char *path, const DrvEntry *source, const DrvEntry *target,
                          GError **error);

/* TRUE if the target's location is the source's own directory, or lies in it. */
gboolean drv_compare_points_at_source(const DrvTableComparison *self, const char *path, const char *source,
                                      const char *target);

/* FALSE if they differ. */
gboolean drv_compare_location(const DrvTableComparison *self, const char *path, const char *wanted,
                              const char *present);

/* Whether a file of the target, which may be NULL, names the source's files. */
gboolean drv_compare_paths_in(const DrvTableComparison *self, const char *path, const DrvEntry *file, GError **error);
