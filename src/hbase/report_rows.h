/* hbase/report_rows.h: the rows of tables and their files, for --report. */
#pragma once
#include "hbase/repository/manifest.h"
#include "hbase/job.h"

/* Which end of the job the files are. */
typedef enum { DRV_FILES_WRITTEN, DRV_FILES_READ, DRV_FILES_VERIFIED } DrvFileRole;

/* `folder` is the path that the row's starts with, or "". */
void drv_hbase_report_file(DrvReport *report, DrvFileRole role, const char *folder, const DrvFile *file);

/* Of the snapshot backup in that folder. */
void drv_hbase_report_store_file(DrvReport *report, DrvFileRole role, const DrvFolder *backup,
                                 const DrvStoreFile *file);

/* Of an export or an import, with the job's counts. */
void drv_hbase_report_transfer(DrvHbaseJob *job, DrvFileRole role, const char *table, const GPtrArray *files);

/* Of a backup that was made, or restored as the table `name`. */
void drv_hbase_report_backup(DrvReport *report, DrvFileRole role, const char *name, const DrvBackupManifest *manifest);

/* A backup's folder under the root: NAMESPACE/TABLE/ID. */
char *drv_backup_relative_path(const char *backup_path);
