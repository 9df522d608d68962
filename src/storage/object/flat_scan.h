/* storage/object/flat_scan.h: cuts the pages of a listing without a delimiter into directories. */
#pragma once
#include "storage/object/bucket.h"

typedef struct DrvFlatScan DrvFlatScan; /* one thread at a time */

/* `children` is all that the directory holds, for drv_flat_scan_unpack(); or NULL if its tree fills a page. */
typedef gboolean (*DrvScannedVisit)(const char *prefix, const GByteArray *children, gpointer data, GError **error);

/* Of the keys under the prefix `root` that follow `after`, which may be NULL. */
DrvFlatScan *drv_flat_scan_new(DrvBucket *bucket, const char *root, const char *after);
void drv_flat_scan_free(DrvFlatScan *self);

/* Asks for the next page. DRV_ERROR_UNSUPPORTED: the store does not give keys in their order. */
gboolean drv_flat_scan_fetch(DrvFlatScan *self, GError **error);

/* Visits the directories that this page has ended, or has shown to be large, unless they began before the scan. */
gboolean drv_flat_scan_cut(DrvFlatScan *self, DrvScannedVisit visit, gpointer data, GError **error);

/* The latest key, or NULL if no page follows it. */
const char *drv_flat_scan_position(const DrvFlatScan *self);

/* The page that a listing of that directory with a delimiter would give. */
DrvListPage drv_flat_scan_unpack(const char *prefix, GBytes *children);
