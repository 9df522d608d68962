/* How to reach an S3 bucket, from the keys of S3A, the environment and the AWS profile. */
#include "storage/object/s3/s3.h"

#include "base/text.h"
#include "base/units.h"

static char *region_in_host(const char *host)
{
    return drv_text_capture(
        "(?:^|\\.)s3[.-](?:dualstack\\.|fips[.-])*([a-z]{2}(?:-[a-z]+)+-\\d+)\\.(?:vpce\\.)?amazonaws\\.com", host);
}

static gboolean find_address(DrvBucket *self, GHashTable *profile, GError **error)
{
    const char *endpoint = drv_bucket_setting(self, "endpoint") ?: drv_conf_get(self->base.conf, "fs.s3.endpoint");

    endpoint = endpoint ?: drv_aws_endpoint(profile, "s3");
    self->secure = drv_bucket_flag(self, "connection.ssl.enabled", TRUE);
    if (endpoint && !drv_bucket_set_endpoint(self, endpoint, error))
        return drv_prefix(error, "bad S3 endpoint: ");
    if (self->host && g_regex_match_simple("^s3\\.amazonaws\\.com(:\\d+)?$", self->host, 0, 0))
        g_clear_pointer(&self->host, g_free); /* the region decides */

    self->unpacks_gzip = self->host && strstr(self->host, ".googleapis.com");
    gboolean is_amazon = !self->host || strstr(self->host, ".amazonaws.com");
    gboolean fits_a_host_name = !strpbrk(self->name, "._" G_CSET_A_2_Z);
    self->path_style = drv_bucket_flag(self, "path.style.access", !is_amazon || !fits_a_host_name);

    g_autofree char *implied = self->host && is_amazon ? region_in_host(self->host) : NULL;
    const char *region = drv_bucket_setting(self, "endpoint.region") ?: implied;
    region = region ?: drv_variable("AWS_REGION") ?: drv_variable("AWS_DEFAULT_REGION");
    self->region = drv_text_intern(region ?: g_hash_table_lookup(profile, "region") ?: "us-east-1");
    return TRUE;
}

/* arn:PARTITION:s3:REGION:ACCOUNT:accesspoint/NAME has the host NAME-ACCOUNT, in that region. */
static gboolean find_access_point(DrvBucket *self, GError **error)
{
    const char *arn = drv_bucket_strict_setting(self, DRV_OPTION_ACCESS_POINT_ARN, NULL);

    if (drv_conf_get(self->base.conf, "fs.s3a." DRV_OPTION_ACCESS_POINT_ARN))
        return drv_fail(error, DRV_ERROR_USAGE,
                        "fs.s3a.accesspoint.arn would send every bucket's objects to one place") ||
               drv_hint(error, "set fs.s3a.bucket.BUCKET.accesspoint.arn instead");
    if (!arn && drv_bucket_flag(self, "accesspoint.required", FALSE))
        return drv_fail(error, DRV_ERROR_USAGE,
                        "fs.s3a.accesspoint.required is set, and the bucket has no access point") ||
               drv_hint(error, "set fs.s3a.bucket.%s.accesspoint.arn", self->name);
    if (!arn)
        return TRUE;
    if (!g_regex_match_simple("^arn:[a-z-]+:s3:[a-z0-9-]+:\\d+:accesspoint[/:][a-z0-9-]+$", arn, G_REGEX_RAW, 0))
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "%s is not the ARN of an S3 access point in one region", arn) ||
               drv_hint(error, "access points of Outposts, of Object Lambda and across regions are not supported");
    g_auto(GStrv) fields = g_strsplit_set(arn, ":/", -1);
    g_autofree char *label = g_strconcat(fields[6], "-", fields[4], NULL);
    drv_bucket_set_option(self, DRV_OPTION_ACCESS_POINT_ARN, arn);
    drv_bucket_set_option(self, "accesspoint", label);
    self->region = drv_text_intern(fields[3]);
    self->path_style = FALSE;
    if (self->host && g_str_has_prefix(self->host, "s3") && strstr(self->host, ".amazonaws.com"))
        g_clear_pointer(&self->host, g_free); /* an endpoint for buckets serves no access points */
    return TRUE;
}

static gboolean find_fips(DrvBucket *self, GError **error)
{
    if (!drv_bucket_flag(self, "endpoint.fips", FALSE))
        return TRUE;
    drv_bucket_set_option(self, "fips", "true");
    if (!self->host || strstr(self->host, "fips"))
        return TRUE;
    drv_error_set(error, DRV_ERROR_USAGE, "fs.s3a.endpoint.fips is set, and %s is no FIPS endpoint", self->host);
    return drv_hint(error, "unset the endpoint, and set fs.s3a.endpoint.region");
}

static gboolean find_storage_class(DrvBucket *self, GError **error)
{
    const char *given = drv_bucket_strict_setting(self, "create.storage.class", NULL);
    g_autofree char *name = given ? g_ascii_strup(given, -1) : NULL;

    if (name && name[strspn(name, G_CSET_A_2_Z "_")])
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" in fs.s3a.create.storage.class is not a storage class", given);
    self->storage_class = drv_text_intern(name);
    return TRUE;
}

/* The KMS gets KEY=VALUE,… as an object in JSON. A key's policy may depend on it. */
static gboolean add_encryption_context(DrvBucket *self, GError **error)
{
    g_auto(GStrv) pairs = g_strsplit(drv_bucket_strict_setting(self, "encryption.context", NULL) ?: "", ",", -1);
    g_autoptr(json_t) context = json_object();

    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) halves = g_strsplit(*pair, "=", 2);
        if (g_strv_length(halves) != 2 ||
            json_object_set_new(context, g_strstrip(halves[0]), json_string(g_strstrip(halves[1]))) != 0)
            return drv_fail(error, DRV_ERROR_USAGE,
                            "fs.s3a.encryption.context must be KEY=VALUE pairs, joined by commas");
    }
    g_autofree char *text = json_dumps(context, JSON_COMPACT), *encoded = g_base64_encode((guchar *)text, strlen(text));
    drv_pairs_add(self->create_headers, "x-amz-server-side-encryption-context", *pairs ? encoded : NULL);
    return TRUE;
}

static gboolean use_customer_key(DrvBucket *self, const char *encoded, GError **error)
{
    gsize length = 0;
    g_autofree guint8 *bytes = g_base64_decode(encoded ?: "", &length);

    if (length != 32)
        return drv_fail(error, DRV_ERROR_FAILED, "SSE-C needs 32 bytes, in base64, in fs.s3a.encryption.key");
    DrvDigestValue md5 = drv_digest_of(DRV_DIGEST_MD5, bytes, length);
    g_autofree char *encoded_md5 = g_base64_encode(md5.bytes, md5.length);
    drv_pairs_add(self->key_headers, "x-amz-server-side-encryption-customer-algorithm", "AES256");
    drv_pairs_add(self->key_headers, "x-amz-server-side-encryption-customer-key", encoded);
    drv_pairs_add(self->key_headers, "x-amz-server-side-encryption-customer-key-md5", encoded_md5);
    drv_pairs_add_all(self->create_headers, self->key_headers);
    return TRUE;
}

/* A cluster on Amazon EMR asks for encryption under other keys, and ignoring those would store plain text. */
static const char *emr_encryption(DrvConf *conf, const char **key)
{
    if (drv_conf_get_boolean(conf, "fs.s3.cse.enabled", FALSE))
        return "CSE";
    if (!drv_conf_get_boolean(conf, "fs.s3.enableServerSideEncryption", FALSE))
        return NULL;
    *key = drv_conf_get(conf, "fs.s3.serverSideEncryption.kms.keyId");
    return *key ? "SSE-KMS" : "AES256";
}

static gboolean find_encryption(DrvBucket *self, GError **error)
{
    static const char *const methods[][2] = {
        {"AES256", "AES256"}, {"SSE-S3", "AES256"}, {"SSE-KMS", "aws:kms"}, {"DSSE-KMS", "aws:kms:dsse"}};
    const char *method = drv_bucket_strict_setting(self, "encryption.algorithm", "server-side-encryption-algorithm");
    const char *encryption_key = drv_bucket_strict_setting(self, "encryption.key", "server-side-encryption.key");

    method = method ?: drv_conf_get(self->base.conf, "fs.s3n.server-side-encryption-algorithm");
    method = method ?: emr_encryption(self->base.conf, &encryption_key);
    if (!method)
        return TRUE;
    self->encrypts = self->has_opaque_etags = TRUE;
    if (g_ascii_strcasecmp(method, "SSE-C") == 0)
        return use_customer_key(self, encryption_key, error);
    for (gsize i = 0; i < G_N_ELEMENTS(methods); i++) {
        if (g_ascii_strcasecmp(method, methods[i][0]) == 0) {
            drv_pairs_add(self->create_headers, "x-amz-server-side-encryption", methods[i][1]);
            self->has_opaque_etags = strstr(methods[i][1], "kms") != NULL;
            if (!self->has_opaque_etags)
                return TRUE;
            drv_pairs_add(self->create_headers, "x-amz-server-side-encryption-aws-kms-key-id", encryption_key);
            return add_encryption_context(self, error);
        }
    }
    drv_error_set(error, DRV_ERROR_UNSUPPORTED, "the encryption method %.20s is not supported", method);
    return drv_hint(error, "set fs.s3a.encryption.algorithm to AES256, SSE-KMS, DSSE-KMS or SSE-C");
}

gboolean drv_s3_configure(DrvBucket *self, const char *authority, GError **error)
{
    g_autoptr(GHashTable) profile = NULL;

    if (!drv_bucket_set_name(self, authority, strlen(authority), error))
        return FALSE;
    if (g_str_has_suffix(authority, "--x-s3") || g_str_has_suffix(authority, "--xa-s3"))
        return drv_fail(error, DRV_ERROR_UNSUPPORTED,
                        "%s is a directory bucket (S3 Express One Zone), which is not supported", authority) ||
               drv_hint(error, "use a general purpose bucket");
    drv_bucket_set_option(self, "auth.profile.name", drv_bucket_setting(self, "auth.profile.name"));
    drv_bucket_set_option(self, "auth.profile.file", drv_bucket_setting(self, "auth.profile.file"));
    profile = drv_aws_profile_load(self, NULL, error);
    if (!profile || !find_address(self, profile, error))
        return FALSE;
    if (!find_access_point(self, error) || !find_fips(self, error))
        return FALSE;
    const char *acl =
        drv_bucket_strict_setting(self, "acl.default", NULL) ?: drv_conf_get(self->base.conf, "fs.s3.canned.acl");
    if (!drv_bucket_set_acl(self, acl, error) || !find_storage_class(self, error) || !find_encryption(self, error))
        return FALSE;
    drv_bucket_set_option(self, "sts", drv_aws_endpoint(profile, "sts"));
    if (drv_bucket_flag(self, "requester.pays.enabled", FALSE))
        drv_pairs_add(self->common_headers, "x-amz-request-payer", "requester");
    self->retries = drv_conf_get_size(self->base.conf, drv_bucket_key(self, "retry.limit"), 10);
    self->copy_limit = 5 * DRV_GIB;
    self->ca_file =
        self->ca_file ?: g_strdup(drv_variable("AWS_CA_BUNDLE") ?: g_hash_table_lookup(profile, "ca-bundle"));
    return drv_s3_choose_key_sources(self, error);
}
