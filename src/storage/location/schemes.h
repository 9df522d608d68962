/* storage/location/schemes.h: the one table of the URL schemes that drover knows, and the store behind each. */
#pragma once
#include "storage/storage.h"

typedef enum {
    DRV_STORE_UNKNOWN,
    DRV_STORE_LOCAL,
    DRV_STORE_HDFS,
    DRV_STORE_WEBHDFS,
    DRV_STORE_MOUNT_TABLE,
    DRV_STORE_BUCKET
} DrvStoreKind;

typedef struct {
    const char *name;
    DrvStoreKind kind;
    gboolean has_container; /* the authority is CONTAINER@HOST, as in Azure's URLs */
    DrvStorage *(*open)(const char *authority, DrvConf *conf, GError **error);
    const struct DrvObjectProvider *provider; /* of a bucket, in place of `open` */
} DrvScheme;

/* The row for a scheme, or for a URL that starts with one. For any other text, a row of zeros. */
const DrvScheme *drv_scheme_of(const char *text);

/* "hdfs://, viewfs://, … or file://", or else just the names. */
char *drv_schemes_describe(gboolean as_urls);
