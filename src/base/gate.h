/* base/gate.h: a limit on requests in flight that halves when a server asks us to slow down, and creeps back up. */
#pragma once
#include "base/thread.h"

/* Zeros are an open gate. */
typedef struct {
    DrvMutex mutex;
    DrvCond room;
    guint inside, limit; /* a limit of 0 is none */
    guint successes;
    guint64 cuts;
} DrvGate;

/* `*ticket` goes to drv_gate_leave(), so that one burst of refusals halves the limit just once. */
gboolean drv_gate_enter(DrvGate *self, guint64 *ticket, GError **error);
void drv_gate_leave(DrvGate *self, guint64 ticket, gboolean slow_down);
