/* hbase/copy/copy.h: copies tables to another cluster or another name, and compares them. */
#pragma once
#include "hbase/job.h"
#include "hbase/subset.h"

/* The attribute by which a later run knows that the table's rows are its own to change: the source's cluster and name.
 */
#define DRV_COPY_MARK "drover.copy.of"

typedef struct {
    const char *selector;
    const char *name; /* see drv_selector_rename() */
    const DrvSubset *subset;
    DrvConf *target_conf;
    const char *target_conf_directory; /* of hbase-site.xml; NULL: the usual one */
    gboolean reconciles, finishes;
    gboolean with_coprocessors, with_replication; /* even under another name */
} DrvTableCopySpec;

/* The job's cluster is the source's. */
gboolean drv_hbase_copy(DrvHbaseJob *job, const DrvTableCopySpec *spec, GError **error);
gboolean drv_hbase_compare(DrvHbaseJob *job, const DrvTableCopySpec *spec, GError **error);
