/* schedule/recurrence.h: when a job is due. Times are seconds since 1970.
 *
 * Time is cut into slots, and a job needs one success in each. So a timer that fires a little early or late makes no
 * job drift, and any number of missed slots is made up by one run. Slots of whole days follow the calendar of a time
 * zone, whatever its clocks do; others are multiples of the period. */
#pragma once
#include <glib.h>

#define DRV_HOUR G_GINT64_CONSTANT(3600)
#define DRV_DAY (24 * DRV_HOUR)

typedef struct {
    gint64 period;   /* 0: none */
    int minute;      /* of the day, at which slots of whole days begin */
    GTimeZone *zone; /* owned */
} DrvRecurrence;

/* "15m", "6 hours", "1d", "2w" or "daily". Errors here are DRV_ERROR_USAGE. */
gboolean drv_parse_period(const char *text, gint64 *seconds, GError **error);

/* "02:00", perhaps with a zone after it, which then replaces the recurrence's. */
gboolean drv_recurrence_parse_at(DrvRecurrence *self, const char *text, GError **error);

/* "Asia/Shanghai" in any letter case, "UTC", "+08:00", or "UTC+8", which is east of Greenwich. */
GTimeZone *drv_parse_zone(const char *text, GError **error);

/* When a job is next due whose last success began at `began`. */
gint64 drv_recurrence_next(const DrvRecurrence *self, gint64 began);

/* "2026-01-15 02:00 +08:00" */
char *drv_recurrence_format(const DrvRecurrence *self, gint64 time);
