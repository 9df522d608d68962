/* hbase/client/admin/admin.h: what is asked of the master. Each call outlasts a failover, and waits for its procedure.
 */
#pragma once
#include "hbase/client/schema.h"
#include "hbase/client/table.h"

/* The tables whose schemas the user may read, without HBase's own. */
gboolean drv_admin_count_tables(DrvHbase *hbase, guint *count, GError **error);

/* DRV_ERROR_NOT_FOUND if there is no such table. One that is disabled is an error too. */
json_t *drv_admin_describe(DrvHbaseTable *table, GError **error);

/* The namespace's configuration, or DRV_ERROR_NOT_FOUND. */
json_t *drv_admin_describe_namespace(DrvHbase *hbase, const char *name, GError **error);

/* One that exists, or that the user may not look at, is left as it is. `configuration` may be NULL. */
gboolean drv_admin_ensure_namespace(DrvHbase *hbase, const char *name, json_t *configuration, GError **error);

/* `splits` is an array of GBytes. */
gboolean drv_admin_create(DrvHbaseTable *table, json_t *schema, const GPtrArray *splits, GError **error);
gboolean drv_admin_modify(DrvHbaseTable *table, json_t *schema, GError **error);

/* Needs HBase 2.6. */
gboolean drv_admin_flush(DrvHbaseTable *table, GError **error);

/* Only for a table that drover has made for its own use. It may be missing, or disabled. */
gboolean drv_admin_drop(DrvHbaseTable *table, GError **error);
