/* hbase/backup/prune.h: removes the backups that no rule keeps, and that no kept backup builds on. */
#pragma once
#include "hbase/job.h"

/* A backup is kept if either rule keeps it. A table's newest is always kept. */
typedef struct {
    const char *selector, *url;
    guint64 keep_last;
    gint64 keep_within; /* in milliseconds before now; 0: no such rule */
} DrvPruneSpec;

gboolean drv_hbase_prune(DrvHbaseJob *job, const DrvPruneSpec *spec, GError **error);
