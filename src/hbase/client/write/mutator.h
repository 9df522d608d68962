/* hbase/client/write/mutator.h: writes cells with their own types and timestamps, in batches, several of which are
 * under way at once. What a server did not confirm is sent again, which the timestamps make harmless. */
#pragma once
#include "base/rate.h"
#include "hbase/client/cell.h"
#include "hbase/client/table.h"

typedef struct DrvMutator DrvMutator; /* one thread at a time */

/* HBase's own numbers. */
typedef enum { DRV_WAL_DEFAULT, DRV_WAL_SKIP, DRV_WAL_ASYNC, DRV_WAL_SYNC, DRV_WAL_FSYNC } DrvDurability;

/* On a long link it may take `spare` bytes more, for more batches. */
DrvMutator *drv_mutator_new(DrvHbaseTable *table, DrvDurability durability, DrvRate *rate, gsize spare);

/* What has not been flushed may or may not be written. */
void drv_mutator_free(DrvMutator *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvMutator, drv_mutator_free)

/* Rows may come in any order. A failure may be that of an earlier cell. */
gboolean drv_mutator_add(DrvMutator *self, const DrvCell *cell, GError **error);

/* TRUE: the servers have confirmed every cell. */
gboolean drv_mutator_flush(DrvMutator *self, GError **error);
