#include "base/context.h"

#define GRACE (1300 * DRV_MS)

static _Thread_local DrvContext *current;
static _Thread_local int grace_depth;

void drv_context_enter(DrvContext *context)
{
    current = context;
}

DrvContext *drv_context_current(void)
{
    return current;
}

void drv_context_cancel(DrvContext *context)
{
    gint64 running = 0;
    atomic_compare_exchange_strong(&context->cancelled_at, &running, g_get_monotonic_time());
}

gboolean drv_proceed(GError **error)
{
    gint64 cancelled_at = current ? current->cancelled_at : 0;

    if (!cancelled_at || (grace_depth > 0 && g_get_monotonic_time() < cancelled_at + GRACE))
        return TRUE;
    return drv_fail(error, DRV_ERROR_CANCELLED, "interrupted");
}

gboolean drv_is_out_of_time(void)
{
    const DrvContext *context = drv_context_current();

    return context && context->is_out_of_time;
}

gboolean drv_sleep(gint64 duration, GError **error)
{
    gint64 end = g_get_monotonic_time() + duration;

    for (gint64 left = duration; left > 0; left = end - g_get_monotonic_time()) {
        if (!drv_proceed(error))
            return FALSE;
        g_usleep(MIN(left, DRV_WAIT_SLICE));
    }
    return drv_proceed(error);
}

int drv_grace_enter(void)
{
    return grace_depth++;
}

void drv_grace_leave(const int *outer)
{
    grace_depth = *outer;
}

void drv_log(DrvLogLevel level, const char *format, ...)
{
    if (!current || !current->log || (level == DRV_LOG_DEBUG && !current->verbose))
        return;
    DRV_PRINTED(message, format);
    current->log(level, message, current->data);
}
