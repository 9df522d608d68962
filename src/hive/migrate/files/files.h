/* hive/migrate/files/files.h: the method that copies a table's files and registers their write ids, with no query
 * engine.
 *
 *     lock the source -> plan -> guard the target -> execute
 *
 * The target's directories come to hold exactly the subtrees that a reader of the source's snapshot uses. */
#pragma once
#include "hive/migrate/shared_dirs.h"
#include "hive/model/warehouse.h"

/* `*is_changed` says whether the target needed anything. */
gboolean drv_files_migrate(DrvHiveJob *job, const DrvWarehouse *warehouse, DrvSharedDirs *shared_dirs,
                           const DrvHiveNames *names, gboolean *is_changed, GError **error);
