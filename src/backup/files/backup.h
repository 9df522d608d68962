/* backup/files/backup.h: makes a restore point of a tree. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"

/* What the indexes of a command on backups take of --memory. */
#define DRV_FILE_BACKUP_MEMORY (20 * (guint64)1024 * 1024)

typedef struct {
    gboolean is_full;    /* store every file again, and read nothing of earlier backups */
    gboolean checks;     /* compare each stored file with its row before using it again */
    gboolean reads_live; /* take no snapshot */
    gboolean has_new_source, accepts_shrink;
} DrvFileBackupOptions;

/* The spec's destination is the directory of the backups. */
gboolean drv_file_backup(const DrvCopySpec *spec, const DrvFileBackupOptions *options, DrvReport *report,
                         GError **error);
