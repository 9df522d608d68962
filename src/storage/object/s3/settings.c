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

    endpoint = endpoint ?: drv_variable("AWS_ENDPOINT_URL_S3") ?: drv_variable("AWS_ENDPOINT_URL");
    endpoint = endpoint ?: g_hash_table_lookup(profile, "endpoint-url");
    self->secure = drv_bucket_flag(self, "connection.ssl.enabled", TRUE);
    if (endpoint && !drv_bucket_set_endpoint(self, endpoint, error))
        return drv_prefix(error, "bad S3 endpoint: ");
    if (self->host && g_regex_match_simple("^s3\\.amazonaws\\.com(:\\d+)?$", self->host, 0, 0))
        g_clear_pointer(&self->host, g_free); /* the region decides */

    gboolean is_amazon = !self->host || strstr(self->host, ".amazonaws.com");
    gboolean fits_a_host_name = !strpbrk(self->name, "._" G_CSET_A_2_Z);
    self->path_style = drv_bucket_flag(self, "path.style.access", !is_amazon || !fits_a_host_name);

    g_autofree char *implied = self->host && is_amazon ? region_in_host(self->host) : NULL;
    const char *region = drv_bucket_setting(self, "endpoint.region") ?: implied;
    region = region ?: drv_variable("AWS_REGION") ?: drv_variable("AWS_DEFAULT_REGION");
    self->region = g_intern_string(region ?: g_hash_table_lookup(profile, "region") ?: "us-east-1");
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
    const char *method = drv_bucket_setting(self, "encryption.algorithm")
                             ?: drv_bucket_setting(self, "server-side-encryption-algorithm");
    const char *encryption_key =
        drv_bucket_setting(self, "encryption.key") ?: drv_bucket_setting(self, "server-side-encryption.key");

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
            if (self->has_opaque_etags)
                drv_pairs_add(self->create_headers, "x-amz-server-side-encryption-aws-kms-key-id", encryption_key);
            return TRUE;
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
    profile = drv_aws_profile_load(error);
    if (!profile || !find_address(self, profile, error) || !find_encryption(self, error))
        return FALSE;
    if (drv_bucket_flag(self, "requester.pays.enabled", FALSE))
        drv_pairs_add(self->common_headers, "x-amz-request-payer", "requester");
    self->retries = drv_conf_get_size(self->base.conf, drv_bucket_key(self, "retry.limit"), 10);
    self->copy_limit = 5 * DRV_GIB;
    self->ca_file =
        self->ca_file ?: g_strdup(drv_variable("AWS_CA_BUNDLE") ?: g_hash_table_lookup(profile, "ca-bundle"));
    return drv_s3_choose_key_sources(self, error);
}
