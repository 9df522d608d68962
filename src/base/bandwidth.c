#include "base/bandwidth.h"

#include "base/units.h"

#include <time.h>

#define DAY 86400

static gint64 local_offset(gint64 time)
{
    struct tm local;

    return localtime_r(&(time_t){time}, &local) ? local.tm_gmtoff : 0;
}

static gboolean parse_limit(const char *text, guint64 *bytes_per_second, GError **error)
{
    g_autofree char *word = g_strstrip(g_ascii_strdown(text, -1));

    *bytes_per_second = 0;
    if (g_str_equal(word, "off"))
        return TRUE;
    if (!drv_parse_rate(text, bytes_per_second, error))
        return FALSE;
    return *bytes_per_second >= DRV_KIB || drv_fail(error, DRV_ERROR_USAGE, "it must be at least 1.0 KiB") ||
           drv_hint(error, "for no limit, write off");
}

static gboolean add_step(DrvBandwidth *self, const char *text, GError **error)
{
    g_auto(GStrv) halves = g_strsplit(text, "=", 2);
    DrvBandwidthStep step;

    if (!halves[1])
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a step such as 08:00=50M", g_strstrip(halves[0]));
    if (!drv_parse_time_of_day(halves[0], &step.minute, error) ||
        !parse_limit(halves[1], &step.bytes_per_second, error))
        return FALSE;
    if (self->count == DRV_MAX_BANDWIDTH_STEPS)
        return drv_fail(error, DRV_ERROR_USAGE, "a timetable has at most %d steps", DRV_MAX_BANDWIDTH_STEPS);
    guint at = self->count++;
    for (; at > 0 && self->steps[at - 1].minute > step.minute; at--)
        self->steps[at] = self->steps[at - 1];
    self->steps[at] = step;
    return at == 0 || self->steps[at - 1].minute != step.minute ||
           drv_fail(error, DRV_ERROR_USAGE, "%s is given twice", g_strstrip(halves[0]));
}

gboolean drv_bandwidth_parse(const char *text, DrvBandwidth *result, GError **error)
{
    *result = drv_bandwidth_constant(0);
    if (!strpbrk(text, "=:"))
        return parse_limit(text, &result->steps[0].bytes_per_second, error);

    /* A rate may hold a space, so a step ends where the next time begins. */
    g_auto(GStrv) steps = g_regex_split_simple("[\\s,;]+(?=\\d+:)|[\\s,;]+$", text, G_REGEX_RAW, 0);
    *result = (DrvBandwidth){.utc_offset = local_offset(time(NULL))};
    for (char **step = steps; *step; step++) {
        if (**step && !add_step(result, *step, error))
            return FALSE;
    }
    return result->count > 1 ||
           drv_fail(error, DRV_ERROR_USAGE, "a timetable needs a second step, where the first ends") ||
           drv_hint(error, "write, for example, '08:00=50M 20:00=off'");
}

DrvBandwidth drv_bandwidth_constant(guint64 bytes_per_second)
{
    return (DrvBandwidth){.count = 1, .steps[0].bytes_per_second = bytes_per_second};
}

DrvBandwidth drv_bandwidth_share(const DrvBandwidth *self, guint count)
{
    DrvBandwidth share = *self;

    share.count = MIN(share.count, DRV_MAX_BANDWIDTH_STEPS); /* it has come from a file */
    share.is_share = TRUE;
    for (DrvBandwidthStep *step = share.steps; step < share.steps + share.count; step++)
        step->bytes_per_second = step->bytes_per_second ? MAX(step->bytes_per_second / MAX(count, 1), 1) : 0;
    return share;
}

guint64 drv_bandwidth_at(const DrvBandwidth *self, gint64 time)
{
    if (self->count <= 1)
        return self->steps[0].bytes_per_second;
    guint64 minute = (guint64)(time + (self->is_share ? self->utc_offset : local_offset(time))) % DAY / 60;
    guint begun = 0;
    while (begun < self->count && self->steps[begun].minute <= minute)
        begun++;
    return self->steps[(begun ?: self->count) - 1].bytes_per_second;
}

guint64 drv_bandwidth_lowest(const DrvBandwidth *self)
{
    guint64 lowest = G_MAXUINT64;

    for (guint i = 0; i < self->count; i++)
        lowest = MIN(lowest, self->steps[i].bytes_per_second ?: G_MAXUINT64);
    return lowest == G_MAXUINT64 ? 0 : lowest;
}
