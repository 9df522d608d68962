/* hbase/client/write/batch.h: a mutator's unit of work: mutations that go out as one Multi call to each of their
 * servers. */
#pragma once
#include "hbase/client/write/mutator.h"

typedef struct {
    DrvHbaseTable *table;
    DrvDurability durability;
    GByteArray *cells;
    GArray *mutations;
    guint unconfirmed;

    /* The attempt under way. */
    GPtrArray *regions, *calls;
    GError *failure;
} DrvBatch;

void drv_batch_init(DrvBatch *self, DrvHbaseTable *table, DrvDurability durability);
void drv_batch_clear(DrvBatch *self);

/* Neighbours of one row and one kind become one mutation. */
void drv_batch_add(DrvBatch *self, const DrvCell *cell);
gboolean drv_batch_ends_with_row(const DrvBatch *self, DrvSlice row);

/* Sends what is unconfirmed. A failure is kept for drv_batch_receive(). */
void drv_batch_send(DrvBatch *self);

/* TRUE: all is confirmed, and the batch is empty again. Otherwise the error is a final one, if there was any. */
gboolean drv_batch_receive(DrvBatch *self, GError **error);
