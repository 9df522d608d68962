/* hive/model/acid.h: the names in a transactional table's directory, and which of them Hive reads. */
#pragma once
#include "hive/client/valid_ids.h"

typedef enum {
    DRV_ACID_ORIGINAL, /* a plain file or directory, from before the table was transactional */
    DRV_ACID_BASE,
    DRV_ACID_DELTA,
    DRV_ACID_DELETE_DELTA,
} DrvAcidKind;

typedef enum {
    DRV_ACID_READ,
    DRV_ACID_UNKNOWN, /* its write ids are above the high-water mark */
    DRV_ACID_OPEN,
    DRV_ACID_ABORTED,
    DRV_ACID_OBSOLETE,
    DRV_ACID_UNKNOWN_COMPACTION, /* its _v is above the metastore's last transaction */
    DRV_ACID_FAILED_COMPACTION,  /* that transaction is open or aborted */
} DrvAcidState;

typedef struct {
    DrvAcidKind kind;
    gint64 first, last;    /* write ids; a base's first is 0 */
    gint64 statement;      /* or -1 */
    gint64 transaction;    /* of the _v suffix, or 0 */
    gsize bare_length;     /* of the name without that suffix */
    gboolean is_compacted; /* by the suffix; the caller sets it for a base with the compactor's marker */
    DrvAcidState verdict;
} DrvAcidName;

/* FALSE for a name that starts as a base's or a delta's and goes on otherwise, on which Hive fails. */
gboolean drv_acid_parse(DrvAcidName *self, const char *name, gboolean is_directory);

/* Sets the state of each DrvAcidName of one directory. FALSE if Hive would fail, because what the snapshot needs has
 * been compacted into a newer base. */
gboolean drv_acid_classify(const GPtrArray *names, const DrvHiveSnapshot *snapshot);

/* The length of "bucket_N" in "bucket_N_M"; of any other name, the whole. */
gsize drv_acid_bucket_length(const char *name);
