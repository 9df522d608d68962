/* backup/files/list.h: shows restore points, what one holds, or the versions of a file. */
#pragma once
#include "base/report.h"
#include "storage/location/location.h"

/* With an `id` or a time other than DRV_LAST_TIME, it lists all at and below `path` in that point. Otherwise it lists
 * the points or, if `path` is not NULL, its versions. */
gboolean drv_file_backups_show(DrvLocation root, const char *id, gint64 at, const char *path, DrvReport *report,
                               GError **error);

/* For drover status: the latest points, and whether the last run made one. `*is_known`: the place holds backups. */
gboolean drv_file_backups_status(DrvLocation root, DrvReport *report, gboolean *is_known, GError **error);
