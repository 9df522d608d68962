/* hbase/export/export_scan.h: the rows that an export asks for, by scans that cannot hang a server.
 *
 * A raw scan is never asked to pass over cells by a start time or a number of versions (see client/scan/query.h). The
 * server sends them all, and they are left out here. With a start time it first sends keys alone, and then the rows
 * that need it. */
#pragma once
#include "hbase/client/scan/scanner.h"

/* `row` is rewound. */
typedef gboolean (*DrvRowVisit)(DrvRow *row, gpointer data, GError **error);

/* Visits the rows in key order. The query may be raw or not. */
gboolean drv_export_scan(DrvHbaseTable *table, const DrvQuery *query, DrvKeyRange range, DrvRowVisit visit,
                         gpointer data, GError **error);
