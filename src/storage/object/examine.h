/* storage/object/examine.h: how a bucket is reached, for drover doctor. `storage` is an S3 or OSS store. */
#pragma once
#include "storage/storage.h"

/* "host:port". `*description` gets the endpoint's URL and the region. It contacts nothing. */
char *drv_s3_endpoint(DrvStorage *storage, char **description);

/* The kind of keys in use, with the last characters of their id. */
char *drv_s3_describe_login(DrvStorage *storage, GError **error);

/* The store's time in seconds since 1970, from a listing of `path`; -1 if it tells none. */
gint64 drv_s3_time(DrvStorage *storage, const char *path);
