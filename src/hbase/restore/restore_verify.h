/* hbase/restore/restore_verify.h: compares one range of a table with a restore point. */
#pragma once
#include "hbase/restore/restore_source.h"

/* The table must show every cell and no other, or the error is DRV_ERROR_CHANGED. A cell that its TTL hides is counted
 * instead. `*shows_a_row` is set if anything is visible. */
gboolean drv_restore_verify_range(const DrvRestoreRows *restore, DrvHbaseTable *table, DrvKeyRange range,
                                  gboolean *shows_a_row, GError **error);
