/* storage/object/s3/s3.h: Amazon S3 and compatible stores, with the settings of S3A and the AWS tools. */
#pragma once
#include "storage/object/xml_api/xml_api.h"

extern const DrvObjectProvider drv_s3_provider;

/* What the files of this folder share. */
gboolean drv_s3_configure(DrvBucket *self, const char *authority, GError **error);
gboolean drv_s3_choose_key_sources(DrvBucket *bucket, GError **error);

/* SERVICE.REGION.amazonaws.com, or its like in China. */
char *drv_aws_host(const char *service, const char *region);

/* profile.c. A profile is key -> value, with keys as in base/ini.h. It includes the keys of its sso-session, and those
 * of its services as SERVICE.KEY. */

/* From ~/.aws/config and ~/.aws/credentials. A NULL `name` is the profile that the bucket or AWS_PROFILE names, or else
 * the default one, which is empty if it does not exist. */
GHashTable *drv_aws_profile_load(const DrvBucket *bucket, const char *name, GError **error);

/* Adds the keys of the section [KIND NAME] in `text`. TRUE if it is there. */
gboolean drv_aws_profile_parse(const char *text, const char *kind, const char *name, GHashTable *values);

/* The endpoint that the environment or the profile gives a service such as "s3" or "sso-oidc", or NULL. */
const char *drv_aws_endpoint(GHashTable *profile, const char *service);

/* roles.c and sso.c: temporary keys. */

typedef struct {
    const char *arn;
    const char *session_name, *external_id, *seconds, *policy; /* each may be NULL, as may the next two */
    const char *endpoint, *region;                             /* of STS */
} DrvAwsRole;

/* With `base`, or else with the web identity in `token_file`. */
gboolean drv_aws_assume_role(const DrvBucket *bucket, const DrvAwsRole *role, const DrvKeys *base,
                             const char *token_file, DrvKeys *keys, GError **error);
gboolean drv_s3_keys_from_container(const DrvBucket *bucket, DrvKeys *keys, GError **error);

/* With the token that `aws sso login` has left for the profile. */
gboolean drv_aws_keys_from_sso(GHashTable *profile, DrvKeys *keys, GError **error);
