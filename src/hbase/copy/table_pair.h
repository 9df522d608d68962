/* hbase/copy/table_pair.h: scans two tables side by side, by the regions of the first, and lists or mends what differs.
 * They may be of two clusters. */
#pragma once
#include "hbase/job.h"
#include "hbase/subset.h"

typedef enum {
    DRV_PAIR_LIST,      /* each row that differs is a difference in the report */
    DRV_PAIR_COUNT,     /* it is only counted, here */
    DRV_PAIR_MIRROR,    /* the target's rows become the source's, with what KEEP_DELETED_CELLS holds */
    DRV_PAIR_OVERWRITE, /* see overwrite.h. The rows that the source lacks stay. */
} DrvPairMode;

typedef struct {
    DrvHbaseJob *job;
    DrvHbaseTable *source, *target;
    json_t *source_schema, *target_schema; /* with only the subset's families */
    const DrvSubset *subset;
    DrvPairMode mode;

    _Atomic guint64 source_rows, target_rows; /* as they were found */
    _Atomic guint64 different_rows;
} DrvTablePair;

gboolean drv_table_pair_run(DrvTablePair *self, GError **error);

/* Whether the table shows any row of the subset. */
gboolean drv_table_has_rows(DrvHbaseTable *table, const DrvSubset *subset, gboolean *has_rows, GError **error);
