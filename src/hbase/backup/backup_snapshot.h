/* hbase/backup/backup_snapshot.h: takes a snapshot of a table, stores the files that its backups lack, and drops it. */
#pragma once
#include "hbase/job.h"
#include "hbase/repository/repository.h"

typedef struct {
    DrvHbaseJob *job; /* with its `hbase_root` */
    DrvHbaseTable *table;

    DrvRepository *repo;
    DrvBackupManifest *manifest; /* the new one, which gets its schema and its files */
    gboolean reads_stored;       /* the files that are stored already are compared too, and replaced if they differ */
} DrvSnapshotBackup;

gboolean drv_backup_snapshot_run(const DrvSnapshotBackup *self, GError **error);
