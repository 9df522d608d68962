/* storage/object/oss_settings.h: the settings in which OSS differs from S3, and what both use to find theirs. */
#pragma once
#include "storage/object/settings.h"

typedef struct {
    DrvConf *conf;
    const DrvS3Settings *settings; /* for the bucket and its protocol */
    GPtrArray *keys;               /* owns what drv_setting_key() returns */
    GHashTable *profile;           /* empty for OSS */
} DrvSettingSources;

/* As drv_s3_setting_key(), and the value there. */
const char *drv_setting_key(const DrvSettingSources *from, const char *name);
const char *drv_setting_get(const DrvSettingSources *from, const char *name);

/* Sets the host, and `secure` if the endpoint has a scheme. */
gboolean drv_s3_set_endpoint(DrvS3Settings *self, const char *endpoint, GError **error);

/* `endpoint` is the one in the URL, or NULL. */
gboolean drv_oss_find_address(DrvS3Settings *self, const DrvSettingSources *from, const char *endpoint, GError **error);
gboolean drv_oss_find_encryption(DrvS3Settings *self, const DrvSettingSources *from, GError **error);
