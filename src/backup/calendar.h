/* backup/calendar.h: backups in time. Times are milliseconds since 1970. */
#pragma once
#include <glib.h>

#define DRV_LAST_TIME G_GINT64_CONSTANT(253402214400000) /* in the year 9999 */

gint64 drv_now_ms(void);

/* A backup's id is a time in UTC, such as 20260115T020000.000Z, so that ids sort by age. */
char *drv_backup_id(gint64 time);

/* -1 if `text` is no id. */
gint64 drv_backup_id_time(const char *text);

/* 2026-01-15T02:00:00.000Z */
char *drv_time_format(gint64 time);

/* ISO 8601 as far as the day, the minute or beyond, in local time unless it has a zone; or milliseconds since 1970.
 * A day alone stands for its last millisecond. */
gboolean drv_time_parse(const char *text, gint64 *time, GError **error);

/* The start of the latest day up to `now` that is the `day`th of its month, or the last of a shorter one. */
gint64 drv_last_day_of_month(guint day, gint64 now, GTimeZone *zone);
