/* yarn/heartbeat.h: what ties an attempt to its driver. It tells the driver and YARN of the progress, and cancels the
 * work when the round is closed, the driver is dead, or neither can be ruled out. */
#pragma once
#include "base/report.h"
#include "base/thread.h"
#include "yarn/staging_dir.h"

typedef struct {
    DrvStagingDir stage;
    DrvTaskAttempt attempt;
    DrvReport *report;
    gint64 pulse, lease;

    /* The rest starts as zeros. */
    DrvContext *context;
    DrvTicker *beat, *guard;
    _Atomic gint64 confirmed_at;
    atomic_bool is_dismissed, is_cut_off;
    char *marker;
    guint64 beats;
    gint64 doubted_at;
    DrvReport told; /* to YARN */
} DrvTaskHeartbeat;

/* Claims the next attempt at `attempt.shard`. FALSE with `is_dismissed`: there is nothing to do any more. */
gboolean drv_heartbeat_start(DrvTaskHeartbeat *self, GError **error);

/* See drv_task_confirm(). */
gboolean drv_heartbeat_confirm(DrvTaskHeartbeat *self, GError **error);

/* Tells the final progress. */
void drv_heartbeat_stop(DrvTaskHeartbeat *self);
