#include "storage/object/settings.h"

#include "base/text.h"
#include "base/context.h"
#include "base/units.h"
#include "checksum/digest.h"
#include "storage/object/oss_settings.h"
#include "storage/object/profile.h"
#include "storage/sharing.h"
#include "storage/location/url.h"

const char *drv_s3_service(const DrvS3Settings *self)
{
    return self->is_oss ? "OSS" : "S3";
}

char *drv_s3_setting_key(const DrvS3Settings *self, DrvConf *conf, const char *name)
{
    const char *family = self->is_oss ? "fs.oss." : "fs.s3a.";
    g_autofree char *own = g_strdup_printf("%sbucket.%s.%s", family, self->bucket, name);
    g_autofree char *common = g_strconcat(family, name, NULL);

    if (drv_conf_is_defined(conf, own) || (drv_conf_get(conf, own) && !drv_conf_is_defined(conf, common)))
        return g_steal_pointer(&own);
    return g_steal_pointer(&common);
}

const char *drv_setting_key(const DrvSettingSources *from, const char *name)
{
    g_ptr_array_add(from->keys, drv_s3_setting_key(from->settings, from->conf, name));
    return from->keys->pdata[from->keys->len - 1];
}

const char *drv_setting_get(const DrvSettingSources *from, const char *name)
{
    return drv_conf_get(from->conf, drv_setting_key(from, name));
}

static char *region_in_host(const char *host)
{
    return drv_text_capture(
        "(?:^|\\.)s3[.-](?:dualstack\\.|fips[.-])*([a-z]{2}(?:-[a-z]+)+-\\d+)\\.(?:vpce\\.)?amazonaws\\.com", host);
}

gboolean drv_s3_set_endpoint(DrvS3Settings *self, const char *endpoint, GError **error)
{
    g_auto(DrvUrl) url = {0};
    g_autofree char *full = g_strconcat(strstr(endpoint, "://") ? ""
                                        : self->secure          ? "https://"
                                                                : "http://",
                                        endpoint, NULL);
    guint16 port = 0;

    if (!drv_url_parse(&url, full, error))
        return FALSE;
    self->secure = g_strcmp0(url.scheme, "https") == 0;
    if ((!self->secure && g_strcmp0(url.scheme, "http") != 0) || url.path[strspn(url.path, "/")])
        return drv_fail(error, DRV_ERROR_USAGE,
                        "\"%s\" is not a host with http:// or https:// before it and no path after it", endpoint);
    g_autofree char *host = drv_url_split_host(url.authority, &port, error);
    if (host && g_ascii_strcasecmp(host, "s3.amazonaws.com") != 0)
        self->host = g_ascii_strdown(url.authority, -1);
    return host != NULL;
}

static gboolean find_address(DrvS3Settings *self, const DrvSettingSources *from, GError **error)
{
    const char *endpoint = drv_setting_get(from, "endpoint") ?: drv_conf_get(from->conf, "fs.s3.endpoint");

    endpoint = endpoint ?: drv_aws_variable("AWS_ENDPOINT_URL_S3") ?: drv_aws_variable("AWS_ENDPOINT_URL");
    endpoint = endpoint ?: g_hash_table_lookup(from->profile, "endpoint_url");
    self->secure = drv_conf_get_boolean(from->conf, drv_setting_key(from, "connection.ssl.enabled"), TRUE);
    if (endpoint && !drv_s3_set_endpoint(self, endpoint, error))
        return drv_prefix(error, "bad S3 endpoint: ");

    gboolean is_amazon = !self->host || strstr(self->host, ".amazonaws.com");
    gboolean fits_a_host_name = !strpbrk(self->bucket, "._" G_CSET_A_2_Z);
    self->path_style =
        drv_conf_get_boolean(from->conf, drv_setting_key(from, "path.style.access"), !is_amazon || !fits_a_host_name);

    g_autofree char *implied = self->host && is_amazon ? region_in_host(self->host) : NULL;
    const char *region = drv_setting_get(from, "endpoint.region") ?: implied;
    region = region ?: drv_aws_variable("AWS_REGION") ?: drv_aws_variable("AWS_DEFAULT_REGION");
    self->region = g_strdup(region ?: g_hash_table_lookup(from->profile, "region") ?: "us-east-1");
    return TRUE;
}

gboolean drv_s3_is_region(const char *text)
{
    return *text && !text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_")];
}

static gboolean use_customer_key(DrvS3Settings *self, const char *encoded, GError **error)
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

static gboolean find_encryption(DrvS3Settings *self, const DrvSettingSources *from, GError **error)
{
    static const char *const methods[][2] = {
        {"AES256", "AES256"}, {"SSE-S3", "AES256"}, {"SSE-KMS", "aws:kms"}, {"DSSE-KMS", "aws:kms:dsse"}};
    const char *method =
        drv_setting_get(from, "encryption.algorithm") ?: drv_setting_get(from, "server-side-encryption-algorithm");
    const char *encryption_key =
        drv_setting_get(from, "encryption.key") ?: drv_setting_get(from, "server-side-encryption.key");

    method = method ?: drv_conf_get(from->conf, "fs.s3n.server-side-encryption-algorithm");
    method = method ?: emr_encryption(from->conf, &encryption_key);
    if (!method)
        return TRUE;
    if (g_ascii_strcasecmp(method, "SSE-C") == 0)
        return use_customer_key(self, encryption_key, error);
    for (gsize i = 0; i < G_N_ELEMENTS(methods); i++) {
        if (g_ascii_strcasecmp(method, methods[i][0]) == 0) {
            drv_pairs_add(self->create_headers, "x-amz-server-side-encryption", methods[i][1]);
            if (strstr(methods[i][1], "kms"))
                drv_pairs_add(self->create_headers, "x-amz-server-side-encryption-aws-kms-key-id", encryption_key);
            return TRUE;
        }
    }
    drv_error_set(error, DRV_ERROR_UNSUPPORTED, "the encryption method %.20s is not supported", method);
    return drv_hint(error, "set fs.s3a.encryption.algorithm to AES256, SSE-KMS, DSSE-KMS or SSE-C");
}

static DrvHttp *make_http(const DrvSettingSources *from)
{
    const char *proxy_host = drv_setting_get(from, "proxy.host"), *proxy_port = drv_setting_get(from, "proxy.port");
    gboolean proxy_is_secure = drv_conf_get_boolean(from->conf, drv_setting_key(from, "proxy.ssl.enabled"), FALSE);
    g_autofree char *proxy = proxy_host ? g_strconcat(proxy_is_secure ? "https://" : "http://", proxy_host, ":",
                                                      proxy_port
                                                          ?: proxy_is_secure ? "443"
                                                                             : "80",
                                                      NULL)
                                        : NULL;

    return drv_http_new(&(DrvHttpSettings){
        .connect_timeout = drv_conf_get_duration(from->conf, drv_setting_key(from, "connection.establish.timeout"),
                                                 DRV_MS, 5 * DRV_SECOND),
        .timeout =
            drv_conf_get_duration(from->conf, drv_setting_key(from, "connection.timeout"), DRV_MS, 60 * DRV_SECOND),
        .ca_file = from->settings->ca_file,
        .proxy = proxy,
        .proxy_user = drv_setting_get(from, "proxy.username"),
        .proxy_password = drv_setting_get(from, "proxy.password"),
    });
}

gboolean drv_s3_settings_init(DrvS3Settings *self, gboolean is_oss, const char *authority, DrvConf *conf,
                              GError **error)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) profile = is_oss ? g_hash_table_new(g_str_hash, g_str_equal) : drv_aws_profile_load(error);
    const DrvSettingSources from = {conf, self, keys, profile};
    const char *dot = is_oss ? strchr(authority, '.') : NULL;

    *self = (DrvS3Settings){.is_oss = is_oss,
                            .bucket = dot ? g_strndup(authority, dot - authority) : g_strdup(authority),
                            .common_headers = drv_pairs_new(),
                            .key_headers = drv_pairs_new(),
                            .create_headers = drv_pairs_new()};
    if (is_oss ? !drv_oss_find_address(self, &from, dot ? dot + 1 : NULL, error) ||
                     !drv_oss_find_encryption(self, &from, error)
               : !profile || !find_address(self, &from, error) || !find_encryption(self, &from, error))
        return FALSE;
    if (!drv_s3_is_region(self->region))
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a region", self->region);
    if (drv_conf_get_boolean(conf, drv_setting_key(&from, "requester.pays.enabled"), FALSE))
        drv_pairs_add(self->common_headers, "x-amz-request-payer", "requester");
    guint64 retries = drv_conf_get_size(conf, drv_setting_key(&from, is_oss ? "attempts.maximum" : "retry.limit"), 10);
    guint64 days = drv_conf_get_size(conf, "drover.thaw.days", 3);
    self->thaw_days = drv_conf_get_boolean(conf, "drover.thaw", FALSE) ? CLAMP(days, 1, 365) : 0;
    self->retries = MIN(retries, 1000);
    self->etag_is_md5 = drv_conf_get_boolean(conf, "drover.s3.etag.is.md5", TRUE);
    self->copy_limit = drv_conf_get_size(conf, "drover.s3.copy.limit", (is_oss ? 1 : 5) * DRV_GIB);
    self->patience = drv_conf_get_duration(conf, "drover.failover.timeout", DRV_SECOND, 120 * DRV_SECOND);
    self->lease = drv_conf_get_duration(conf, "drover.s3.lease", DRV_SECOND, 60 * DRV_SECOND);
    const char *ca_variable = is_oss ? "OSS_CA_BUNDLE" : "AWS_CA_BUNDLE";
    const char *ca_file = drv_conf_get(conf, DRV_CA_FILE_KEY) ?: drv_aws_variable(ca_variable);
    self->ca_file = g_strdup(ca_file ?: g_hash_table_lookup(profile, "ca_bundle"));
    self->http = make_http(&from);
    return TRUE;
}

void drv_s3_settings_clear(DrvS3Settings *self)
{
    g_free(self->bucket);
    g_free(self->region);
    g_free(self->host);
    g_free(self->ca_file);
    g_ptr_array_unref(self->common_headers);
    g_ptr_array_unref(self->key_headers);
    g_ptr_array_unref(self->create_headers);
    g_clear_pointer(&self->http, drv_http_free);
}
