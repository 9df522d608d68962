/* storage/sharing.h: what a process on another machine needs to open a store as this one has. */
#pragma once
#include "hadoop/conf.h"

#define DRV_CA_FILE_KEY "drover.ca.file"

struct DrvStorage;

/* The latest text that export_keys() gave in the process that has shared the store. Any thread may call it. */
typedef char *(*DrvKeyFetch)(const struct DrvStorage *storage, gpointer data, GError **error);

typedef struct DrvSharing {
    DrvConf *conf;         /* a copy of the store's, which gets what the store took from elsewhere, keys included */
    GPtrArray *tokens;     /* gets delegation tokens, except for services that have one there */
    const char *renewer;   /* of those; NULL if it is not known */
    const char *unrenewed; /* hosts and name services, with commas, whose tokens get no renewer; or NULL */

    /* The first HDFS cluster that was shared, which holds the job's folder; NULL until then. Only its tokens go to
     * `tokens`, for YARN to renew. */
    struct DrvStorage *job_cluster;

    /* Results. */
    gboolean has_borrowed;       /* a token is this process's own, and must not be cancelled */
    gboolean has_temporary_keys; /* those in `conf` will expire */
    const char *ca_file; /* the authorities that the store trusts, if not the system's; lives as long as the store */
} DrvSharing;
