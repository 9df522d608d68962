/* base/rate.h: a limit on bytes per second. */
#pragma once
#include "base/thread.h"

/* Zeros are no limit. It may be shared between threads. */
typedef struct {
    guint64 bytes_per_second;
    DrvMutex mutex;
    double paid_until; /* monotonic time */
} DrvRate;

/* Waits until these bytes are paid for, however few. FALSE if the job is cancelled. */
gboolean drv_rate_take(DrvRate *self, guint64 bytes, GError **error);
