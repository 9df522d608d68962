/* storage/object/s3/s3.h: Amazon S3 and compatible stores, with the settings of S3A and the AWS tools. */
#pragma once
#include "storage/object/xml_api/xml_api.h"

extern const DrvObjectProvider drv_s3_provider;

/* What the files of this folder share. */
gboolean drv_s3_configure(DrvBucket *self, const char *authority, GError **error);
gboolean drv_s3_choose_key_sources(DrvBucket *bucket, GError **error);
gboolean drv_s3_keys_from_web_identity(const DrvBucket *bucket, DrvKeys *keys, GError **error);
gboolean drv_s3_keys_from_container(const DrvBucket *bucket, DrvKeys *keys, GError **error);

/* SERVICE.REGION.amazonaws.com, or its like in China. */
char *drv_aws_host(const char *service, const char *region);

/* The profile that AWS_PROFILE names, from ~/.aws/config and ~/.aws/credentials: key -> value, with keys as in
 * base/ini.h. Without the files it is empty, unless AWS_PROFILE asked for a profile. */
GHashTable *drv_aws_profile_load(GError **error);

/* Adds the keys of one profile in `text`. TRUE if it is there. */
gboolean drv_aws_profile_parse(const char *text, const char *profile, GHashTable *values);
