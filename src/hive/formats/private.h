/* hive/formats/private.h: what the files of this folder share. */
#pragma once
#include "hive/formats/formats.h"
#include "hive/model/target_dir.h"

/* files.c */

/* Copies the source's table into the directory, or with `compares` reports the differences. `target` may be NULL. For
 * Iceberg, a copy sets `*metadata_location`. */
gboolean drv_format_transfer(DrvHiveJob *job, const DrvThrift *source, const DrvThrift *target, const DrvTargetDir *dir,
                             gboolean compares, char **metadata_location, GError **error);

/* Who may read all of the source's table. */
gboolean drv_format_read_limit(DrvHiveJob *job, const DrvThrift *source, DrvAccessLimit **limit, GError **error);

/* partitions.c: only Hudi registers any, for Hive's sake. */

/* `target` is NULL in a dry run that would create the table, and `wanted` is its record. */
gboolean drv_format_mirror_partitions(DrvHiveJob *job, const DrvThrift *source, const DrvThrift *target,
                                      const DrvThrift *wanted, gboolean *is_changed, GError **error);
gboolean drv_format_compare_partitions(DrvHiveJob *job, const DrvThrift *const tables[2], const char *label,
                                       GError **error);
