#include "base/gate.h"

#define LEAST_LIMIT 2
#define LEAST_WHEN_SLOW 8         /* so few load no server, and the job still gets on */
#define QUEUE_TIME (100 * DRV_MS) /* less than this is within the noise of a busy server */

typedef struct {
    DrvCond turn;
    gboolean is_admitted;
} Waiter;

static gboolean has_room(const DrvGate *self)
{
    return self->limit == 0 || self->inside < self->limit;
}

static void admit(DrvGate *self)
{
    while (self->waiting.head && has_room(self)) {
        Waiter *next = g_queue_pop_head(&self->waiting);
        self->inside++;
        next->is_admitted = TRUE;
        pthread_cond_signal(&next->turn);
    }
}

gboolean drv_gate_enter(DrvGate *self, guint64 *ticket, GError **error)
{
    DRV_GUARD(&self->mutex);
    Waiter waiter = {.is_admitted = has_room(self)};

    if (waiter.is_admitted)
        self->inside++;
    else
        g_queue_push_tail(&self->waiting, &waiter);
    while (!waiter.is_admitted) {
        if (!drv_proceed(error)) {
            g_queue_remove(&self->waiting, &waiter);
            return FALSE;
        }
        drv_cond_wait_for(&waiter.turn, &self->mutex, DRV_WAIT_SLICE);
    }
    *ticket = self->cuts;
    return TRUE;
}

static void cut(DrvGate *self, guint limit)
{
    drv_debug("a server is overloaded: sending it at most %u requests at once", limit);
    self->limit = limit;
    self->cuts++;
    self->replies = self->timed = 0;
}

/* Requests differ, but they all wait in one queue. So only the fastest of a round tells how long that queue is. */
static void end_round(DrvGate *self)
{
    gboolean is_slow = self->timed >= LEAST_WHEN_SLOW && self->fastest > 2 * self->unloaded + QUEUE_TIME;

    if (is_slow && self->inside > LEAST_WHEN_SLOW)
        cut(self, MAX(self->inside * 3 / 4, LEAST_WHEN_SLOW));
    else if (is_slow) /* the queue is not ours, so this may be the server's new pace */
        self->unloaded += (self->fastest - self->unloaded) / 8;
    else if (self->limit > 0 && self->inside >= self->limit)
        self->limit += MAX(self->limit / 16, 1);
    self->replies = self->timed = 0;
}

static void note_reply(DrvGate *self, gint64 time)
{
    if (time > 0) {
        self->unloaded = self->unloaded ? MIN(self->unloaded, time) : time;
        self->fastest = self->timed++ ? MIN(self->fastest, time) : time;
    }
    gboolean lacks_samples = self->timed > 0 && self->timed < LEAST_WHEN_SLOW && self->replies < 2 * LEAST_WHEN_SLOW;
    if (++self->replies >= self->inside && !lacks_samples)
        end_round(self);
}

void drv_gate_leave(DrvGate *self, guint64 ticket, gboolean is_throttled, gint64 time)
{
    DRV_GUARD(&self->mutex);
    if (ticket == self->cuts && is_throttled)
        cut(self, MAX(self->inside / 2, LEAST_LIMIT));
    else if (ticket == self->cuts)
        note_reply(self, time);
    self->inside--;
    admit(self);
}
