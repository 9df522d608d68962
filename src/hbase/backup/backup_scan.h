/* hbase/backup/backup_scan.h: stores how one range of a table differs from the last backup of a chain. */
#pragma once
#include "hbase/progress.h"
#include "hbase/repository/manifest.h"
#include "hbase/files/part.h"
#include "hbase/job.h"

/* The same for all ranges. */
typedef struct {
    DrvHbaseJob *job;
    DrvHbaseTable *table;
    const GPtrArray *chain;      /* empty for a full backup */
    DrvBackupManifest *manifest; /* the new one, with its schema and splits, and what it inherits */
    DrvPartFormat format;
    guint64 window_start;  /* of an inexact backup, which looks only at rows with a cell or a marker from then on */
    DrvProgress *progress; /* or NULL */
} DrvBackupScan;

/* Scans all ranges, and adds the files and the counts to the manifest. */
gboolean drv_backup_scan_run(const DrvBackupScan *self, GError **error);

/* A DrvTaskMain. */
#define DRV_BACKUP_TASK "hbase backup"
gboolean drv_backup_scan_serve(DrvTask *task, GError **error);
