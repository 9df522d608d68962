/* hbase/backup/prune.h: removes the backups that no rule keeps, and that no kept backup builds on. */
#pragma once
#include "backup/retention.h"
#include "hbase/job.h"

typedef struct {
    const char *selector, *url;
    DrvRetention retention;
    gint64 keep_dropped; /* after so many milliseconds, a table that was dropped on purpose loses all; 0: never */
} DrvPruneSpec;

gboolean drv_hbase_prune(DrvHbaseJob *job, const DrvPruneSpec *spec, GError **error);
