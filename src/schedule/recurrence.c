#include "schedule/recurrence.h"

#include "base/context.h"
#include "base/option.h"
#include "base/path.h"

#define LONGEST (3660 * DRV_DAY)
#define GROUPS 3 /* the most that a pattern here has */

/* The groups of `pattern` in `text`, or NULL. Each group is there, if only as "". */
static GStrv match(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) info = NULL;

    if (!g_regex_match(regex, text, 0, &info))
        return NULL;
    GStrv groups = g_new0(char *, GROUPS + 1);
    for (int i = 0; i < GROUPS; i++)
        groups[i] = g_match_info_fetch(info, i + 1) ?: g_strdup("");
    return groups;
}

static int number_of(const char *digits)
{
    return (int)g_ascii_strtoll(digits, NULL, 10);
}

gboolean drv_parse_period(const char *text, gint64 *seconds, GError **error)
{
    static const struct {
        const char *names;
        gint64 length;
    } units[] = {{" s sec secs second seconds ", 1},
                 {" m min mins minute minutes ", 60},
                 {" h hr hrs hour hours hourly ", DRV_HOUR},
                 {" d day days daily ", DRV_DAY},
                 {" w week weeks weekly ", 7 * DRV_DAY}};
    g_auto(GStrv) parts = match("^(\\d{1,7}(?:\\.\\d{1,3})?)? *([a-z]+)$", text);
    g_autofree char *lower = g_ascii_strdown(parts ? parts[1] : "?", -1), *unit = g_strconcat(" ", lower, " ", NULL);

    if (parts && (g_str_equal(parts[1], "M") || g_str_has_prefix(lower, "mo")))
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a fixed period", text) ||
               drv_hint(error, "write minutes as 30m, and a month as 30d; hbase backup has --full-on-day");
    for (gsize i = 0; parts && i < G_N_ELEMENTS(units); i++) {
        if (!strstr(units[i].names, unit))
            continue;
        *seconds = (gint64)((*parts[0] ? g_ascii_strtod(parts[0], NULL) : 1) * (double)units[i].length + 0.5);
        return *seconds <= LONGEST || drv_fail(error, DRV_ERROR_USAGE, "%s is more than ten years", text);
    }
    return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a period such as 30s, 15m, 6h, 1d or 1w", text);
}

/* The directory has lists too, which GLib takes for a programming error. */
static gboolean is_zone_file(const char *path)
{
    g_autofree char *bytes = NULL;

    return g_file_get_contents(path, &bytes, NULL, NULL) && g_str_has_prefix(bytes, "TZif");
}

/* GLib would also take POSIX's rules, and so any three letters with a number, whose sign is the other way round. */
static GTimeZone *find_zone(const char *name, GError **error)
{
    const char *directory = g_getenv("TZDIR") ?: "/usr/share/zoneinfo";
    g_autofree char *path = drv_path_join(directory, name), *list = drv_path_join(directory, "zone.tab"), *table = NULL;
    GTimeZone *zone = drv_path_is_relative(name) && is_zone_file(path) ? g_time_zone_new_identifier(path) : NULL;

    if (zone)
        return zone;
    g_file_get_contents(list, &table, NULL, NULL);
    g_auto(GStrv) words = g_strsplit_set(table ?: "", "\t\n", -1);
    const char *nearest = drv_suggest_word((const char *const *)words, name);
    nearest = nearest && strchr(nearest, '/') ? nearest : NULL;
    if (nearest && !g_str_equal(nearest, name) && g_ascii_strcasecmp(nearest, name) == 0)
        return find_zone(nearest, error);
    drv_error_set(error, DRV_ERROR_USAGE, "there is no time zone \"%s\"", name);
    if (nearest)
        drv_error_set_hint(error, "did you mean %s?", nearest);
    else
        drv_error_set_hint(error, table ? "name one such as Europe/Berlin, UTC or +08:00" : "install tzdata");
    return NULL;
}

GTimeZone *drv_parse_zone(const char *text, GError **error)
{
    g_auto(GStrv) parts = match("^(?:UTC|GMT|Z)?(?:([-+])(0?\\d|1[0-4])(?::?([0-5]\\d))?)?$", text);

    if (!parts)
        return find_zone(text, error);
    int offset = number_of(parts[1]) * 3600 + number_of(parts[2]) * 60;
    return g_time_zone_new_offset(*parts[0] == '-' ? -offset : offset);
}

gboolean drv_recurrence_parse_at(DrvRecurrence *self, const char *text, GError **error)
{
    g_auto(GStrv) parts = match("^([01]?\\d|2[0-3]):([0-5]\\d)(?::00)?(?![:\\d]|\\s*[ap]\\.?m\\b)\\s*(.*)$", text);

    if (!parts)
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a time from 00:00 to 23:59", text);
    self->minute = number_of(parts[0]) * 60 + number_of(parts[1]);
    if (!*parts[2])
        return TRUE;
    g_clear_pointer(&self->zone, g_time_zone_unref);
    self->zone = drv_parse_zone(parts[2], error);
    return self->zone != NULL;
}

static gint64 offset_at(GTimeZone *zone, gint64 time)
{
    return g_time_zone_get_offset(zone, g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, time));
}

/* A time that the clocks skip stands for the moment of the jump, and one that they repeat for its later passing. */
static gint64 slot_of_day(const DrvRecurrence *self, gint64 day)
{
    gint64 local = day * DRV_DAY + (gint64)self->minute * 60;
    int interval = g_time_zone_adjust_time(self->zone, G_TIME_TYPE_STANDARD, &local);

    return local - g_time_zone_get_offset(self->zone, interval);
}

gint64 drv_recurrence_next(const DrvRecurrence *self, gint64 began)
{
    if (self->period % DRV_DAY != 0)
        return began - began % self->period + self->period;
    gint64 day = (began + offset_at(self->zone, began)) / DRV_DAY + 1;
    while (slot_of_day(self, day) > began)
        day--;
    return slot_of_day(self, day + self->period / DRV_DAY);
}

char *drv_recurrence_format(const DrvRecurrence *self, gint64 time)
{
    g_autoptr(GDateTime) universal = g_date_time_new_from_unix_utc(time);
    g_autoptr(GDateTime) local = universal ? g_date_time_to_timezone(universal, self->zone) : NULL;

    return local ? g_date_time_format(local, "%F %H:%M %:z") : g_strdup("?");
}
