/* yarn/heartbeat.h: a task attempt's heartbeat. It tells the driver and YARN of the progress, and cancels the
 * work when the application is closed, the driver is dead, or neither can be ruled out. */
#pragma once
#include "base/report.h"
#include "base/thread.h"
#include "yarn/staging_dir.h"

typedef struct {
    DrvStagingDir staging;
    DrvTaskAttempt attempt;
    DrvReport *report;
    gint64 interval, lease;

    /* The rest starts as zeros. */
    DrvContext *context;
    DrvTicker *sender, *watchdog;
    _Atomic gint64 confirmed_at;
    atomic_bool is_unwanted, is_cut_off;
    char *marker;
    guint64 beats;
    gint64 stale_since;
    DrvReport told; /* to YARN */
} DrvTaskHeartbeat;

/* Registers as the next attempt at `attempt.shard`. FALSE with `is_unwanted`: there is nothing to do any more. */
gboolean drv_heartbeat_start(DrvTaskHeartbeat *self, GError **error);

/* See drv_task_confirm(). */
gboolean drv_heartbeat_confirm(DrvTaskHeartbeat *self, GError **error);

/* Tells the final progress. */
void drv_heartbeat_stop(DrvTaskHeartbeat *self);
