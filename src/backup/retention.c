#include "backup/retention.h"

static gint month_of(gint64 time)
{
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_local(time / 1000);

    return moment ? g_date_time_get_year(moment) * 12 + g_date_time_get_month(moment) : 0;
}

/* From the newest down, so that a kept point has marked its parent before that is judged. */
void drv_retention_apply(const DrvRetention *self, DrvRestorePoint *points, guint count, gint64 now)
{
    guint64 months = 0;

    for (guint age = 0; age < count; age++) {
        DrvRestorePoint *point = &points[count - 1 - age];
        gboolean is_recent = self->keep_within > 0 && now - point->finished <= self->keep_within;
        gboolean is_held = point->is_held && !self->accepts_shrink;
        gboolean ends_month = age == 0 || month_of(point->finished) != month_of(point[1].finished);

        months += ends_month;
        point->is_kept |= age < MAX(self->keep_last, 1) || is_recent || (ends_month && months <= self->keep_monthly);
        point->is_kept_as_held = is_held && !point->is_kept;
        point->is_kept |= is_held;
        point->is_essential |= age == 0 || is_held;
        if (point->parent) {
            point->parent->is_kept |= point->is_kept;
            point->parent->is_essential |= point->is_essential;
        }
    }
}
