/* hbase/snapshot/export.h: a snapshot from one root directory into another, as ExportSnapshot puts it there. */
#pragma once
#include "hbase/snapshot/archive.h"

typedef struct {
    DrvArchiveCopy copy; /* without `staging` */
    gboolean overwrites;
    gboolean skips_last_check;
} DrvSnapshotExport;

/* The snapshot appears under its description's name only once all its files are there. One of that name that differs
 * is refused, or with `overwrites` replaced at the very end. */
gboolean drv_hbase_snapshot_export(const DrvSnapshotExport *spec, DrvHbaseSnapshot *snapshot, DrvReport *report,
                                   GError **error);

/* Refuses one that is past its TTL, which HBase would neither clone nor keep. */
gboolean drv_hbase_snapshot_expect_alive(const DrvHbaseSnapshot *snapshot, GError **error);
