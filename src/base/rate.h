/* base/rate.h: holds bytes, or calls, to so many a second. */
#pragma once
#include "base/bandwidth.h"
#include "base/thread.h"

/* Zeros are no limit. It may be shared between threads. */
typedef struct {
    DrvBandwidth limit;
    DrvMutex mutex;
    double paid_until; /* monotonic time */
} DrvRate;

/* Waits until these bytes are paid for, however few. FALSE if the job is cancelled. */
gboolean drv_rate_take(DrvRate *self, guint64 bytes, GError **error);
