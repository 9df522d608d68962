/* base/gate.h: a limit on the requests in flight to one server. There is none at first, so a long link gets as many as
 * the workers send. It halves when the server throttles, shrinks while the server's queue is long, and grows back. */
#pragma once
#include "base/thread.h"

/* Zeros are an open gate. */
typedef struct {
    DrvMutex mutex;
    GQueue waiting;      /* first come, first served */
    guint inside, limit; /* a limit of 0 is none */
    guint64 cuts;
    gint64 unloaded; /* a request's time when it need not queue at the server */

    /* A round lasts for as many replies as there are requests in flight. */
    guint replies, timed;
    gint64 fastest;
} DrvGate;

/* `*ticket` goes to drv_gate_leave(), so that requests from before a cut do not cause another. */
gboolean drv_gate_enter(DrvGate *self, guint64 *ticket, GError **error);

/* `time` is how long the reply took. It is 0 after a failure, and for a request that is slow by its nature. */
void drv_gate_leave(DrvGate *self, guint64 ticket, gboolean is_throttled, gint64 time);
