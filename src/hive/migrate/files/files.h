/* hive/migrate/files/files.h: the method that copies a table's files and registers their write ids, with no query
 * engine.
 *
 *     lock the source -> plan -> guard the target -> execute
 *
 * The target's directories come to hold exactly the subtrees that a reader of the source's snapshot uses. */
#pragma once
#include "hive/migrate/shared_dirs.h"
#include "hive/model/partition.h"
#include "hive/model/warehouse.h"

/* `*is_changed` says whether the target needed anything. */
gboolean drv_files_migrate(DrvHiveJob *job, const DrvWarehouse *warehouse, DrvSharedDirs *shared_dirs,
                           const DrvHiveNames *names, gboolean *is_changed, GError **error);

/* Drops a copy that this method has made, unless it was written or altered on the target. Its files go as they would
 * with DROP TABLE. */
gboolean drv_files_drop(DrvHiveJob *job, const DrvThrift *table, gboolean *keeps_files, GError **error);

/* Removes the files that a copy's units have been switched away from. Any other table has none. */
gboolean drv_files_remove_retired(DrvHiveJob *job, const DrvThrift *table, GError **error);

/* What tells apart the source's tables of one origin: the id of the directory, which a rename keeps. It is 0 where the
 * origin is enough. The second gives what that was when a copy was last brought up to date. */
gboolean drv_files_source_directory(DrvHiveJob *job, const DrvThrift *table, guint64 *directory, GError **error);
gboolean drv_files_copied_directory(DrvHiveJob *job, const DrvThrift *copy, guint64 *directory, GError **error);

/* Whether any base or delta of the target's table has a write id above `id`. ANALYZE takes an id, and writes none. */
gboolean drv_files_find_later_write(DrvHiveJob *job, const DrvPartitions *target, gint64 id, gboolean *is_found,
                                    GError **error);
