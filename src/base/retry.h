/* base/retry.h: jittered, doubling pauses between attempts. */
#pragma once
#include "base/context.h"

typedef struct {
    gint64 pause;     /* before the next attempt */
    gint64 max_pause; /* the doubling stops here */
    guint retries;    /* how many more attempts are allowed */
} DrvRetry;

/* Sleeps for the next pause, whatever is left of `retries`. FALSE if the job is cancelled. */
gboolean drv_retry_pause(DrvRetry *self, GError **error);

/* After a failed attempt: if `*error` is transient or a checksum failure and attempts are left, clears it, pauses
 * and returns TRUE. Otherwise `*error` is what the caller should report. */
gboolean drv_retry_again(DrvRetry *self, GError **error);
