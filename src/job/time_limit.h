/* job/time_limit.h: --stop-after and --stop-at, which end a job as a cancel does. */
#pragma once
#include "base/thread.h"
#include "job/command.h"

typedef struct {
    DrvContext *context;
    gint64 after, at; /* on the monotonic and on the real clock; G_MAXINT64: never */
    DrvTicker *ticker;
} DrvTimeLimit;

/* The time runs from here on. A job without a limit gets no thread. */
gboolean drv_time_limit_start(DrvTimeLimit *self, const DrvSettings *settings, DrvContext *context, GError **error);
void drv_time_limit_end(DrvTimeLimit *self);
