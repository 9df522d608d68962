/* hive/migrate/files/switch/flatten.h: the rows of a transactional table as plain files, on the source.
 *
 * The source's HiveServer2 selects them into an external table of the same format and partitions, over a private
 * directory. Only Hive reads its own deltas for certain, and the target needs no Hive at all. */
#pragma once
#include "hive/model/partition.h"
#include "hive/client/valid_ids.h"
#include "hive/model/target_dir.h"

typedef struct DrvFlattening DrvFlattening;

/* Borrows all. Nothing is done yet. */
DrvFlattening *drv_flattening_new(DrvHiveJob *job, const DrvPartitions *source, const DrvTargetDir *dir);

/* Removes the table and the directory, even in a cancelled job. */
void drv_flattening_free(DrvFlattening *self);

/* A partition's name, or "" for a table without. For any thread. */
void drv_flattening_add(DrvFlattening *self, const char *name);

/* Writes the rows of those, and compares them with the table's. It fails if the table has been written since
 * `snapshot`. A dry run only prints the statements. */
gboolean drv_flattening_run(DrvFlattening *self, const DrvHiveSnapshot *snapshot, GError **error);

/* The directory that has a partition's rows. It is missing if there are none. */
char *drv_flattening_url(const DrvFlattening *self, const char *name);
