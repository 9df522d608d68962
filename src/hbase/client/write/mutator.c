#include "hbase/client/write/mutator.h"

#include "base/failpoint.h"
#include "base/units.h"
#include "hbase/client/background.h"
#include "hbase/client/write/batch.h"

#define BATCHES 3 /* one fills while the others are under way */
#define MAX_BATCHES 32
#define BATCH_BYTES DRV_MIB
#define BATCH_MUTATIONS 2000 /* twice this is still below the count that a server may reject */

struct DrvMutator {
    DrvBatch batches[MAX_BATCHES];
    DrvBackground sends[MAX_BATCHES];
    guint count, filling;
    gboolean
        is_far; /* then a new connection takes several round trips to send a batch, which others must not wait for */
    DrvRate *rate;
};

DrvMutator *drv_mutator_new(DrvHbaseTable *table, DrvDurability durability, DrvRate *rate, gsize spare)
{
    gsize capacity = drv_link_capacity(table->hbase->round_trip);
    DrvMutator *self = DRV_NEW(DrvMutator, .is_far = capacity > 0, .rate = rate);

    self->count = MIN(BATCHES + MIN(capacity, spare) / BATCH_BYTES, MAX_BATCHES);
    for (guint i = 0; i < self->count; i++)
        drv_batch_init(&self->batches[i], table, durability);
    return self;
}

void drv_mutator_free(DrvMutator *self)
{
    for (guint i = 0; i < self->count; i++) {
        drv_background_wait(&self->sends[i]);
        drv_batch_clear(&self->batches[i]);
    }
    g_free(self);
}

static gboolean send_batch(gpointer batch, G_GNUC_UNUSED GError **error)
{
    drv_batch_send(batch);
    return TRUE;
}

/* Nothing new is sent meanwhile, which is how a busy server gets its rest. */
static gboolean await_confirmed(DrvBatch *batch, GError **error)
{
    DrvRetry retry = batch->table->hbase->retry;
    g_autoptr(GError) local = NULL;

    for (guint before = batch->unconfirmed; !drv_batch_receive(batch, &local); before = batch->unconfirmed) {
        if (batch->unconfirmed < before)
            retry.retries = batch->table->hbase->retry.retries;
        if (!drv_hbase_again(&retry, &local))
            return drv_propagate(error, &local);
        drv_batch_send(batch);
    }
    return TRUE;
}

/* Sends the batch that was filling, and frees the oldest to take its place. */
static gboolean rotate(DrvMutator *self, GError **error)
{
    DrvBatch *full = &self->batches[self->filling];

    if (full->unconfirmed > 0) {
        if (!drv_rate_take(self->rate, full->cells->len, error))
            return FALSE;
        drv_background_start(&self->sends[self->filling], self->is_far, send_batch, full);
        if (!drv_failpoint("hbase-sent", error))
            return FALSE;
    }
    self->filling = (self->filling + 1) % self->count;
    drv_background_wait(&self->sends[self->filling]);
    return await_confirmed(&self->batches[self->filling], error);
}

gboolean drv_mutator_add(DrvMutator *self, const DrvCell *cell, GError **error)
{
    const DrvBatch *batch = &self->batches[self->filling];
    guint fullness = MAX(batch->cells->len / BATCH_BYTES, batch->mutations->len / BATCH_MUTATIONS);

    /* A row stays in one batch unless it is wide. */
    if (fullness > (guint)drv_batch_ends_with_row(batch, cell->row) && !rotate(self, error))
        return FALSE;
    drv_batch_add(&self->batches[self->filling], cell);
    return TRUE;
}

gboolean drv_mutator_flush(DrvMutator *self, GError **error)
{
    for (guint i = 0; i < self->count; i++) {
        if (!rotate(self, error))
            return FALSE;
    }
    return TRUE;
}
