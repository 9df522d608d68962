#include "base/gate.h"

#define LEAST_LIMIT 2

gboolean drv_gate_enter(DrvGate *self, guint64 *ticket, GError **error)
{
    DRV_GUARD(&self->mutex);
    while (self->limit > 0 && self->inside >= self->limit) {
        if (!drv_cond_wait(&self->room, &self->mutex, error))
            return FALSE;
    }
    self->inside++;
    *ticket = self->cuts;
    return TRUE;
}

void drv_gate_leave(DrvGate *self, guint64 ticket, gboolean slow_down)
{
    DRV_GUARD(&self->mutex);
    if (slow_down && ticket == self->cuts) {
        self->limit = MAX(self->inside / 2, LEAST_LIMIT);
        self->cuts++;
        self->successes = 0;
    } else if (!slow_down && self->limit > 0 && ++self->successes >= self->limit) {
        self->limit++;
        self->successes = 0;
        pthread_cond_signal(&self->room);
    }
    self->inside--;
    pthread_cond_signal(&self->room);
}
