/* backup/files/backup.h: makes a restore point of a tree. */
#pragma once
#include "backup/files/transfer.h"

/* What the indexes of a command on backups take of --memory. */
#define DRV_FILE_BACKUP_MEMORY (20 * (guint64)1024 * 1024)

/* A backup that is under way. */
typedef struct {
    const DrvFileBackups *backups;
    const DrvFilePoint *before; /* the point that it builds on, or NULL */
    DrvFileIndex *tree_before;
    const DrvBackupTransfer *transfer;
    DrvChanges *changes;
} DrvBackupRun;

/* A source that is no directory. `collect` adds each entry of a tree that stands for it. If that returns TRUE, the
 * point is made, whatever errors it has reported. */
typedef struct {
    const char *url, *identity;
    gboolean (*collect)(const DrvBackupRun *run, gpointer data, GError **error);
    gpointer data;
} DrvBackupCollector;

typedef struct {
    gboolean is_full;    /* store every file again, and read nothing of earlier backups */
    gboolean checks;     /* compare each stored file with its row before using it again */
    gboolean reads_live; /* take no snapshot */
    gboolean has_new_source, accepts_shrink;
    const DrvBackupCollector *collector; /* in place of the spec's source; or NULL */
} DrvFileBackupOptions;

/* The spec's destination is the directory of the backups. */
gboolean drv_file_backup(const DrvCopySpec *spec, const DrvFileBackupOptions *options, DrvReport *report,
                         GError **error);
