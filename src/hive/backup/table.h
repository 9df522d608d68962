/* hive/backup/table.h: one attempt at putting a table, with its definition, into a restore point. */
#pragma once
#include "backup/files/backup.h"
#include "hive/job.h"

/* Of the source's database. DRV_ERROR_CHANGED: another attempt may succeed. */
gboolean drv_hive_backup_table(DrvHiveJob *job, const DrvBackupRun *run, const char *name, GError **error);

/* Adds a directory of the point's tree, and a document in it. It takes `body`. */
gboolean drv_hive_backup_document(const DrvBackupRun *run, const char *directory, const char *name, json_t *body,
                                  GError **error);

/* The grants on a table, or on the source's database if that is NULL; null where the metastore withholds them. */
json_t *drv_hive_backup_grants(DrvHiveJob *job, const char *table, GError **error);
