#include "job/time_limit.h"

#include "base/units.h"

/* By the calendar, since the night in between may have a change of summer time. */
static gint64 next_time_of_day(guint64 minute)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    gboolean is_past = (guint64)g_date_time_get_hour(now) * 60 + g_date_time_get_minute(now) >= minute;
    g_autoptr(GDateTime) day = g_date_time_add_days(now, is_past);
    g_autoptr(GDateTime) next =
        g_date_time_new_local(g_date_time_get_year(day), g_date_time_get_month(day), g_date_time_get_day_of_month(day),
                              (int)minute / 60, (int)minute % 60, 0);

    return g_date_time_to_unix(next) * DRV_SECOND;
}

static void check_time(gpointer data)
{
    DrvTimeLimit *self = data;

    if (self->context->cancelled_at || (g_get_monotonic_time() < self->after && g_get_real_time() < self->at))
        return;
    self->context->is_out_of_time = TRUE;
    drv_context_cancel(self->context);
}

gboolean drv_time_limit_start(DrvTimeLimit *self, const DrvSettings *settings, DrvContext *context, GError **error)
{
    guint64 minute = 0;

    *self = (DrvTimeLimit){context, G_MAXINT64, G_MAXINT64, NULL};
    if (settings->stop_at && !drv_parse_time_of_day(settings->stop_at, &minute, error))
        return FALSE;
    if (settings->stop_at)
        self->at = next_time_of_day(minute);
    if (settings->stop_after)
        self->after = g_get_monotonic_time() + (gint64)settings->stop_after;
    if (settings->stop_at || settings->stop_after)
        self->ticker = drv_ticker_new("time limit", DRV_WAIT_SLICE, check_time, self, error);
    return !*error;
}

void drv_time_limit_end(DrvTimeLimit *self)
{
    g_clear_pointer(&self->ticker, drv_ticker_free);
}
