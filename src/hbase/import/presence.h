/* hbase/import/presence.h: whether a table has all cells of a file already, as it has after an import that was killed.
 * Asking the table is safer than a record, which would outlast a truncate. */
#pragma once
#include "hbase/job.h"

typedef struct DrvPresence DrvPresence; /* one thread at a time */

/* The arguments must outlive the result. */
DrvPresence *drv_presence_new(DrvHbaseJob *job, DrvHbaseTable *table, json_t *schema);
void drv_presence_free(DrvPresence *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvPresence, drv_presence_free)

/* Cells and markers come in HBase's order. After the first that is absent or out of order, the table is left in peace.
 */
gboolean drv_presence_add(DrvPresence *self, const DrvCell *cell, GError **error);

/* FALSE if there were none. */
gboolean drv_presence_has_all(const DrvPresence *self);
