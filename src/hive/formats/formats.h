/* hive/formats/formats.h: Iceberg, Delta and Hudi tables in a metastore. Their files go as table/table.h has it, and
 * their definitions follow. */
#pragma once
#include "hive/migrate/shared_dirs.h"
#include "hive/model/partition.h"
#include "hive/model/warehouse.h"
#include "table/table.h"

#define DRV_METADATA_LOCATION "metadata_location" /* the parameter by which Iceberg commits */

/* By its definition. DRV_FORMAT_NONE for a table of Hive's own. */
DrvTableFormat drv_format_of(const DrvThrift *table);

/* Its directory on that side. The place borrows from `table`, and the caller frees the directory's path. */
gboolean drv_format_locate(DrvHiveSide *side, const DrvThrift *table, DrvTablePlace *place, GError **error);

/* Makes the parameters of a copy of an Iceberg table name its new place in place of `old_location`. */
void drv_format_relocate(DrvThrift *copy, const char *old_location, const char *metadata_location);

/* Refuses a table that the job's options cannot move. */
gboolean drv_format_expect_movable(const DrvHiveJob *job, const DrvThrift *table, GError **error);

/* Counts the files that a migration would copy, and refuses what it would refuse. */
gboolean drv_format_measure(DrvHiveJob *job, const DrvThrift *table, guint64 *files, guint64 *bytes, GError **error);

gboolean drv_format_migrate(DrvHiveJob *job, const DrvWarehouse *warehouse, DrvSharedDirs *shared_dirs,
                            const DrvHiveNames *names, gboolean *is_changed, GError **error);

/* Drops a copy, unless it was changed on the target. */
gboolean drv_format_drop(DrvHiveJob *job, const DrvThrift *copy, gboolean *keeps_files, GError **error);

/* Reports what differs in the files, their rights and the partitions of the source's table and the target's. */
gboolean drv_format_compare(DrvHiveJob *job, const DrvThrift *const tables[2], const char *label, GError **error);
