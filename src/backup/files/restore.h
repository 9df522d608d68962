/* backup/files/restore.h: brings back the tree of a restore point, or a part of it. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"

typedef struct {
    const char *id;   /* of the point; NULL: by `at` */
    gint64 at;        /* DRV_LAST_TIME: the newest */
    const char *path; /* in the tree, of what becomes the destination */
    gboolean overwrites;
} DrvFileRestoreOptions;

/* The spec's source is the directory of the backups. */
gboolean drv_file_restore(const DrvCopySpec *spec, const DrvFileRestoreOptions *options, DrvReport *report,
                          GError **error);
