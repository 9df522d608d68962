/* hbase/backup/backup.h: adds a backup of each chosen table to its repository. */
#pragma once
#include "codec/codec.h"
#include "hbase/job.h"

typedef struct {
    const char *selector, *url;
    gboolean is_full, is_window, is_snapshot;
    gboolean accepts_shrink;
    gint64 full_every;     /* in milliseconds; 0: no such rule */
    guint full_on_day;     /* of the month; 0: no such rule */
    const DrvCodec *codec; /* NULL: none */
} DrvBackupSpec;

gboolean drv_hbase_backup(DrvHbaseJob *job, const DrvBackupSpec *spec, GError **error);
