/* hbase/restore/restore.h: brings back each chosen table as it was at one of its backups. */
#pragma once
#include "hbase/job.h"
#include "hbase/subset.h"

typedef struct {
    const char *selector, *url;
    const char *id;                /* NULL: the newest that had finished by `at` */
    gint64 at;                     /* milliseconds since 1970 */
    const char *name, *export_url; /* at most one of them; without either, the table gets its old name */
    const DrvSubset *subset;
    gboolean overwrites; /* the subset's rows, in a table that is in use */
    gboolean drops_ttl;
    gboolean with_coprocessors, with_replication, with_grants; /* even under another name */
} DrvRestoreSpec;

gboolean drv_hbase_restore(DrvHbaseJob *job, const DrvRestoreSpec *spec, GError **error);
