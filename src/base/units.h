/* base/units.h: sizes, counts and durations as people type and read them. */
#pragma once
#include <glib.h>

#define DRV_KIB G_GUINT64_CONSTANT(1024)
#define DRV_MIB (1024 * DRV_KIB)
#define DRV_GIB (1024 * DRV_MIB)

/* "4096", "64k", "1.5 GiB": powers of 1024, in any letter case. */
gboolean drv_parse_size(const char *text, guint64 *bytes, GError **error);
/* A size, perhaps with "/s"; or bits, in powers of 1000 as for networks: "1Gbit", "500 Mbit/s", "10Gbps". */
gboolean drv_parse_rate(const char *text, guint64 *bytes_per_second, GError **error);

/* "06:00" or "6:00", as the minute of the day. */
gboolean drv_parse_time_of_day(const char *text, guint64 *minute, GError **error);
gboolean drv_parse_count(const char *text, guint64 *count, GError **error);
gboolean drv_parse_boolean(const char *text, gboolean *value, GError **error);

/* "250ms", "30s", "2m", "1h" or "1d", in microseconds. A bare number counts in `unit`. */
gboolean drv_parse_duration(const char *text, gint64 unit, gint64 *duration, GError **error);

char *drv_format_size(guint64 bytes);
char *drv_format_duration(double seconds);

static inline guint64 drv_divide_up(guint64 value, guint64 step)
{
    return value / step + (value % step != 0);
}

static inline guint64 drv_round_up(guint64 value, guint64 step)
{
    return drv_divide_up(value, step) * step;
}
