/* hbase/client/scan/scanner.h: the rows in a range of keys, each whole and each once, whatever happens to their
 * regions.
 *
 * It knows only how far it has come. After any failure it drops the unfinished row, finds the region that now holds the
 * next key, and opens a new scanner there. */
#pragma once
#include "hbase/client/scan/query.h"
#include "hbase/client/row.h"
#include "hbase/client/table.h"

typedef struct DrvScanner DrvScanner; /* one thread at a time */

/* The arguments, and what they point to, must outlive the result. */
DrvScanner *drv_scanner_new(DrvHbaseTable *table, const DrvQuery *query, DrvKeyRange range);
void drv_scanner_free(DrvScanner *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvScanner, drv_scanner_free)

/* Gives the next row, rewound and valid until the next call, or NULL once the whole range has been seen. */
gboolean drv_scanner_next(DrvScanner *self, DrvRow **row, GError **error);
