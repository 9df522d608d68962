/* storage/object/settings.h: how to reach one bucket, from fs.s3a.* or fs.oss.* keys, the environment and the
 * AWS profile. */
#pragma once
#include "base/http.h"
#include "hadoop/conf.h"

typedef struct {
    gboolean is_oss;
    char *bucket, *region;
    char *host;    /* with its port; NULL for Amazon's, which follows from the region */
    char *ca_file; /* NULL: the system's authorities */
    gboolean secure, path_style;
    gboolean host_is_bucket; /* a custom domain */
    gboolean etag_is_md5;
    guint retries;
    guint thaw_days; /* for how long archived objects are to be restored; 0: they are not */
    gint64 patience, lease;
    guint64 copy_limit;
    GPtrArray *common_headers; /* on every request */
    GPtrArray *key_headers;    /* SSE-C: on whatever reads or writes an object's bytes */
    GPtrArray *create_headers; /* on whatever starts an object; includes the above */
    DrvHttp *http;
} DrvS3Settings;

/* `authority` is the bucket, and on OSS it may go on with a dot and the endpoint. */
gboolean drv_s3_settings_init(DrvS3Settings *self, gboolean is_oss, const char *authority, DrvConf *conf,
                              GError **error);
void drv_s3_settings_clear(DrvS3Settings *self);

/* The key that gives the bucket the setting `name`: what -D defines comes before what files set, and within each,
 * fs.s3a.bucket.BUCKET.NAME before fs.s3a.NAME. On OSS they start with fs.oss. */
char *drv_s3_setting_key(const DrvS3Settings *self, DrvConf *conf, const char *name);

/* "S3" or "OSS" */
const char *drv_s3_service(const DrvS3Settings *self);

/* Whether `text` can be a region, which becomes part of a host name. */
gboolean drv_s3_is_region(const char *text);
