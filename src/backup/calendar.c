#include "backup/calendar.h"

#include "base/error.h"

#include <string.h>

#define MIN_MILLISECOND_DIGITS 12 /* fewer are more likely seconds, or a date */

gint64 drv_now_ms(void)
{
    return g_get_real_time() / 1000;
}

static char *format(gint64 time, const char *pattern)
{
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(CLAMP(time, 0, DRV_LAST_TIME) / 1000);
    g_autofree char *seconds = g_date_time_format(moment, pattern);

    return g_strdup_printf("%s.%03dZ", seconds, (int)(time % 1000));
}

char *drv_backup_id(gint64 time)
{
    return format(time, "%Y%m%dT%H%M%S");
}

char *drv_time_format(gint64 time)
{
    return format(time, "%Y-%m-%dT%H:%M:%S");
}

static gint64 parse_iso(const char *text)
{
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    g_autoptr(GDateTime) moment = g_date_time_new_from_iso8601(text, local);

    /* GLib reads the fraction as a double, which can fall just short. */
    return moment ? g_date_time_to_unix(moment) * 1000 + (g_date_time_get_microsecond(moment) + 500) / 1000 : -1;
}

gint64 drv_backup_id_time(const char *text)
{
    gint64 time = parse_iso(text);
    g_autofree char *id = time >= 0 ? drv_backup_id(time) : NULL;

    return g_strcmp0(id, text) == 0 ? time : -1;
}

/* Just before the next day, since a day's last hour can come twice. */
static gint64 parse_end_of_day(const char *day)
{
    g_autofree char *text = g_strconcat(day, "T12:00:00Z", NULL);
    g_autoptr(GDateTime) noon = g_date_time_new_from_iso8601(text, NULL);
    g_autoptr(GDateTime) next = noon ? g_date_time_add_days(noon, 1) : NULL;
    g_autoptr(GDateTime) start = next ? g_date_time_new_local(g_date_time_get_year(next), g_date_time_get_month(next),
                                                              g_date_time_get_day_of_month(next), 0, 0, 0)
                                      : NULL;

    return start ? g_date_time_to_unix(start) * 1000 - 1 : -1;
}

gboolean drv_time_parse(const char *text, gint64 *time, GError **error)
{
    g_autofree char *bare = g_strstrip(g_strdup(text));
    g_autoptr(GString) whole = g_string_new(bare);
    const gsize day = strlen("2026-01-15"), minute = strlen("2026-01-15T02:00");

    if (whole->len >= MIN_MILLISECOND_DIGITS && g_ascii_string_to_signed(bare, 10, 0, DRV_LAST_TIME, time, NULL))
        return TRUE;
    if (whole->len >= minute && whole->str[minute - 3] == ':' && whole->str[minute] != ':')
        g_string_insert(whole, (gssize)minute, ":00");
    *time = whole->len == day ? parse_end_of_day(bare) : parse_iso(whole->str);
    return *time >= 0 ||
           drv_fail(error, DRV_ERROR_USAGE,
                    "\"%s\" is not a time such as 2026-01-15, 2026-01-15T02:00:00Z or 1768442400000", text);
}

gint64 drv_last_day_of_month(guint day, gint64 now, GTimeZone *zone)
{
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(now / 1000);
    g_autoptr(GDateTime) today = g_date_time_to_timezone(utc, zone);

    for (int months = g_date_time_get_year(today) * 12 + g_date_time_get_month(today) - 1;; months--) {
        int year = months / 12, month = months % 12 + 1;
        guint length = g_date_get_days_in_month(month, year);
        g_autoptr(GDateTime) start = g_date_time_new(zone, year, month, (int)MIN(day, length), 0, 0, 0);
        if (g_date_time_to_unix(start) * 1000 <= now)
            return g_date_time_to_unix(start) * 1000;
    }
}
