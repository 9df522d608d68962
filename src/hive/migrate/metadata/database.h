/* hive/migrate/metadata/database.h: what a database has besides its tables: properties, a comment, grants and
 * functions. */
#pragma once
#include "hive/model/warehouse.h"

/* Brings the source's changes. What cannot be brought is reported, and the rest still goes. For one table, it only
 * notes what a database that was created for it has got. */
gboolean drv_database_migrate(DrvHiveJob *job, const DrvWarehouse *warehouse, GError **error);
gboolean drv_database_compare(DrvHiveJob *job, const DrvWarehouse *warehouse, GError **error);
