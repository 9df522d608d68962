/* hive/migrate/sql/load_dir.h: the directory of a table whose files the target's Hive writes itself, as for export,
 * stage and repl. Those files cannot each take after one of the source's, so the directory admits only who may read all
 * of those. */
#pragma once
#include "hive/job.h"
#include "hive/model/access_limit.h"

/* Of the source's table. Fails if it lacks its directory, or that of a partition which has had files. */
gboolean drv_load_dir_limit(DrvHiveJob *job, const DrvThrift *table, DrvAccessLimit **limit, GError **error);

/* Makes the directory at `location` with that limit, or restricts the one that is there. */
gboolean drv_load_dir_restrict(DrvHiveJob *job, const char *location, const DrvAccessLimit *limit, GError **error);
