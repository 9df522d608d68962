/* hive/backup/restore.h: the commands that read restore points of tables. */
#pragma once
#include "hive/backup/point.h"

/* Makes a point the source of a job that has none, to be migrated or verified. The job then borrows `self`.
 * It is the point `id`, or else the newest that had finished by `at`. */
gboolean drv_hive_restore_open(DrvHivePoint *self, DrvHiveJob *job, DrvLocation root, const char *id, gint64 at,
                               GError **error);

/* Shows the tables in such a point. */
gboolean drv_hive_backup_show(DrvLocation root, const char *id, gint64 at, DrvReport *report, GError **error);
