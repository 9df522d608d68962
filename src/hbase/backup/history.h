/* hbase/backup/history.h: rows as a backup stores them: what is visible, and what KEEP_DELETED_CELLS holds besides.
 *
 * An ordinary scan says what is visible. A raw scan of the families that keep deleted cells adds their markers, and the
 * puts that those hide. The two are not made at one instant, and a raw scan does not tell in which order cells were
 * written. So nothing is added that could change what a restore shows: no marker that covers a visible cell, no put
 * that is not covered, and none beyond the family's VERSIONS. */
#pragma once
#include "hbase/client/family.h"
#include "hbase/client/scan/scanner.h"

typedef struct DrvHistoryScanner DrvHistoryScanner; /* one thread at a time */

/* As drv_scanner_new(). `families` are the table's. */
DrvHistoryScanner *drv_history_scanner_new(DrvHbaseTable *table, const DrvQuery *query, const GArray *families,
                                           DrvKeyRange range);
void drv_history_scanner_free(DrvHistoryScanner *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvHistoryScanner, drv_history_scanner_free)

/* How much more memory it takes than a DrvScanner. */
gsize drv_history_scanner_memory(json_t *schema);

typedef struct {
    DrvRow *whole;   /* NULL at the end */
    DrvRow *visible; /* NULL if all of the row is deleted; it may be `whole` itself */
} DrvHistoryRow;

/* The rows are valid until the next call. */
gboolean drv_history_scanner_next(DrvHistoryScanner *self, DrvHistoryRow *row, GError **error);
