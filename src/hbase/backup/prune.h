/* hbase/backup/prune.h: removes the backups that no rule keeps, and that no kept backup builds on. */
#pragma once
#include "backup/retention.h"
#include "hbase/job.h"

typedef struct {
    const char *selector, *url;
    DrvRetention retention;
} DrvPruneSpec;

gboolean drv_hbase_prune(DrvHbaseJob *job, const DrvPruneSpec *spec, GError **error);
