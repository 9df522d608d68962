/* hbase/client/scan/region_scan.h: one scanner on one region server, cell by cell. After any failure it is of no more
 * use: a request is never repeated on it. */
#pragma once
#include "hbase/client/cell.h"
#include "hbase/client/rpc/cluster.h"
#include "hbase/client/scan/query.h"

typedef struct DrvRegionScan DrvRegionScan; /* one thread at a time */

typedef enum {
    DRV_SCAN_FAILED,
    DRV_SCAN_CELL,      /* more of its row may follow */
    DRV_SCAN_LAST_CELL, /* its row is complete */
    DRV_SCAN_END,       /* the server said so itself */
} DrvScanStep;

DrvRegionScan *drv_region_scan_open(DrvHbase *hbase, const char *address, DrvSlice region, const DrvQuery *query,
                                    DrvKeyRange range, GError **error);

/* `cell` is valid until the next call. */
DrvScanStep drv_region_scan_next(DrvRegionScan *self, DrvCell *cell, GError **error);

/* Closes the server's scanner, if it is still open. */
void drv_region_scan_free(DrvRegionScan *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvRegionScan, drv_region_scan_free)
