/* hbase/restore/restore_rows.h: the steps of a restore of rows, each over ranges of keys, here or on YARN. */
#pragma once
#include "hbase/restore/restore_source.h"

typedef enum {
    DRV_RESTORE_CHECK,     /* reads the rows, each against its digest */
    DRV_RESTORE_PROBE,     /* as VERIFY, but a range that differs is no error */
    DRV_RESTORE_PUT,       /* writes the cells with their own timestamps */
    DRV_RESTORE_BULK,      /* the same through HFiles */
    DRV_RESTORE_VERIFY,    /* see restore_verify.h */
    DRV_RESTORE_OVERWRITE, /* see copy/overwrite.h */
} DrvRestoreStep;

typedef struct {
    DrvRestoreRows rows;
    DrvHbaseTable *table;
    json_t *ranges;       /* from drv_restore_ranges(). PROBE takes out those that the table has. */
    json_t *identity;     /* for BULK; see progress.h */
    gboolean shows_a_row; /* is set by PROBE and VERIFY */

} DrvRowRestore;

/* For an array of DrvKeyRange. */
json_t *drv_restore_ranges(const GArray *ranges);

gboolean drv_restore_run_step(DrvRowRestore *self, DrvRestoreStep step, GError **error);

/* Counts the cells that are past their TTL. */
gboolean drv_restore_into_export(const DrvRowRestore *self, const DrvLocation *place, GError **error);

/* A DrvTaskMain. */
#define DRV_RESTORE_TASK "hbase restore"
gboolean drv_restore_serve(DrvTask *task, GError **error);
