#include "job/retention.h"

#include "backup/calendar.h"
#include "base/context.h"
#include "base/units.h"

#define FIELD(name) .offset = offsetof(DrvSettings, points.name)

const DrvOption drv_option_backup = DRV_VALUE("backup", TEXT, id, "ID", "Take this backup, not the newest");
const DrvOption drv_option_at =
    DRV_VALUE("at", TEXT, at, "TIME", "Take the newest backup that had finished by TIME; a date means its end");
const DrvOption drv_option_keep_last =
    DRV_VALUE("keep-last", COUNT, keep_last, "N", "Keep the N newest backups", .least = 1);
const DrvOption drv_option_keep_within =
    DRV_VALUE("keep-within", TEXT, keep_within, "TIME", "Keep the backups that are no older than this, such as 90d");
const DrvOption drv_option_keep_monthly =
    DRV_VALUE("keep-monthly", COUNT, keep_monthly, "N",
              "Keep the last backup of each of the latest N months that have one", .least = 1);
const DrvOption drv_option_prune_shrunk =
    DRV_FLAG("accept-shrink", accepts_shrink, "Do not keep a backup just because it is the last before a shrink");

gboolean drv_settings_get_point(const DrvSettings *self, gint64 *at, GError **error)
{
    *at = DRV_LAST_TIME;
    if (self->points.id && self->points.at)
        return drv_fail(error, DRV_ERROR_USAGE, "give --backup or --at, not both");
    return !self->points.at || drv_time_parse(self->points.at, at, error);
}

/* A bare number would be too easy to misread. */
gboolean drv_parse_age(const DrvOption *option, const char *text, gint64 *age, GError **error)
{
    if (!text)
        return TRUE;
    if (!g_ascii_isalpha(*text ? text[strlen(text) - 1] : 0) || !drv_parse_duration(text, DRV_SECOND, age, NULL) ||
        *age < DRV_MS)
        return drv_fail(error, DRV_ERROR_USAGE, "--%s takes a time such as 30d or 12h, not \"%s\"", option->name, text);
    *age /= DRV_MS;
    return TRUE;
}

gboolean drv_settings_get_retention(const DrvSettings *self, DrvRetention *retention, GError **error)
{
    const DrvPointSettings *points = &self->points;

    *retention = (DrvRetention){
        .keep_last = points->keep_last, .keep_monthly = points->keep_monthly, .accepts_shrink = points->accepts_shrink};
    if (!drv_parse_age(&drv_option_keep_within, points->keep_within, &retention->keep_within, error))
        return FALSE;
    return retention->keep_last || retention->keep_within || retention->keep_monthly ||
           drv_fail(error, DRV_ERROR_USAGE, "prune needs --keep-last, --keep-within or --keep-monthly");
}
