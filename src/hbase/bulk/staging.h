/* hbase/bulk/staging.h: a bulk load as a whole. The HFiles are written to a directory of the table's own, and none is
 * loaded until all are there. The next run takes over what a killed one has left in it. */
#pragma once
#include "hbase/work.h"

/* Whether the table can be loaded in bulk, and where the files would go. It changes nothing. */
gboolean drv_bulk_check(DrvHbaseJob *job, json_t *schema, GError **error);

/* Each item of `work` writes through a DrvBulkWriter. `identity` is as in progress.h, or NULL if nothing is to be taken
 * over. */
gboolean drv_bulk_run(DrvHbaseJob *job, DrvHbaseTable *table, json_t *schema, const DrvWork *work, json_t *identity,
                      GError **error);
