/* hive/backup/backup.h: makes a restore point of tables, among backups that are otherwise like those of files. */
#pragma once
#include "backup/files/backup.h"
#include "hive/job.h"

/* The job has only a source. The spec's destination is the directory of the backups. */
gboolean drv_hive_backup(DrvHiveJob *job, const DrvCopySpec *spec, DrvFileBackupOptions options, GError **error);
