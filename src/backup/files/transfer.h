/* backup/files/transfer.h: has the copy engine list the whole source, and store the files that have changed. */
#pragma once
#include "backup/files/changes.h"
#include "copy/spec.h"

typedef struct {
    const DrvCopySpec *spec; /* from the live source to the backups; its hooks are the user's filter */
    const char *tree;        /* where the source is read */
    const char *data_id;     /* under which the files are stored */
    gboolean is_resumed;     /* an unfinished backup has stored some there */
} DrvBackupTransfer;

/* As drv_copy_run(). It adds every entry to `changes`. */
gboolean drv_backup_transfer(const DrvBackupTransfer *transfer, DrvChanges *changes, DrvReport *report, GError **error);

/* Stores the files of `selection`, which lie on the store of `source`, and adds them to `changes`. One that is gone by
 * then is no failure, and is not added. */
gboolean drv_backup_transfer_selection(const DrvBackupTransfer *transfer, DrvLocation source, DrvSelection *selection,
                                       DrvChanges *changes, DrvReport *report, GError **error);

/* Adds a file with that text, and stores it unless it is stored already. */
gboolean drv_backup_transfer_text(const DrvBackupTransfer *transfer, const char *path, const char *text,
                                  DrvChanges *changes, GError **error);
