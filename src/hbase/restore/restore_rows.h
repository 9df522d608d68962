/* hbase/restore/restore_rows.h: the rows of a restore point, into a table or into files, and the check of that table. */
#pragma once
#include "hbase/job.h"

typedef struct {
    DrvHbaseJob *job;
    const GPtrArray *chain; /* its last backup is the restore point */
    gboolean drops_ttl;     /* the cells' own */
    json_t *schema;         /* whose TTLs count */
} DrvRestoreRows;

/* With their own timestamps. */
gboolean drv_restore_rows_into_table(const DrvRestoreRows *self, DrvHbaseTable *table, GError **error);

/* Scans the table, which must show every cell and no other. A cell that its TTL hides is counted instead.
 * `*shows_a_row` is whether anything is visible. */
gboolean drv_restore_rows_verify(const DrvRestoreRows *self, DrvHbaseTable *table, gboolean *shows_a_row,
                                 GError **error);

/* Counts the cells that are past their TTL. */
gboolean drv_restore_rows_into_export(const DrvRestoreRows *self, const DrvLocation *place, GError **error);
