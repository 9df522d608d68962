/* hive/migrate/sql/rewrite.h: the methods export and stage, in which the two servers rewrite a transactional table's
 * rows.
 *
 *     unload -> copy -> load into a temporary table -> compare rows -> rename the temporary table, or insert it in one
 * statement */
#pragma once
#include "hive/model/warehouse.h"

/* Neither can refresh: the target must lack the table, or the selected rows, or have exactly those already. */
gboolean drv_rewrite_migrate(DrvHiveJob *job, const DrvWarehouse *warehouse, const DrvThrift *table,
                             const DrvHiveNames *names, gboolean *is_changed, GError **error);
