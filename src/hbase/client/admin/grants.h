/* hbase/client/admin/grants.h: who has which rights on a table, as JSON in the notation of drv_key_escape():
 *
 *     [{"user": NAME or @GROUP, "rights": some of "RWXCA", "family": …, "qualifier": …}, …]
 *
 * The last two members are optional. */
#pragma once
#include "base/text.h"
#include "hbase/client/table.h"

/* Both need HBase 2.2 with access control, or give DRV_ERROR_UNSUPPORTED. */
json_t *drv_admin_get_grants(DrvHbaseTable *table, GError **error);
gboolean drv_admin_add_grants(DrvHbaseTable *table, const json_t *grants, GError **error);

gboolean drv_grants_are_valid(const json_t *grants);
