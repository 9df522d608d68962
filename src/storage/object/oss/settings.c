/* How to reach an OSS bucket, from the keys of hadoop-aliyun and of Jindo, and from the environment. */
#include "storage/object/oss/oss.h"

#include "base/text.h"
#include "base/units.h"
#include "storage/location/url.h"

/* oss-REGION, oss-REGION-internal or REGION.oss; the accelerated endpoints name none. */
static char *region_in_host(const char *host)
{
    return drv_text_capture(
        "^(?|oss-(?!accelerate)([a-z0-9-]+?)(?:-internal)?\\.|([a-z0-9-]+?)(?:-internal)?\\.oss\\.)", host);
}

static gboolean is_address(const char *authority)
{
    g_autofree char *host = drv_url_split_host(authority, &(guint16){0}, NULL);

    return host && (g_hostname_is_ip_address(host) || g_str_equal(host, "localhost"));
}

static gboolean find_address(DrvBucket *self, const char *endpoint, GError **error)
{
    const char *region = drv_bucket_setting(self, "region") ?: drv_variable("OSS_REGION");
    g_autofree char *regional = region ? g_strconcat("oss-", region, ".aliyuncs.com", NULL) : NULL;

    endpoint = endpoint ?: drv_bucket_setting(self, "endpoint") ?: drv_variable("OSS_ENDPOINT") ?: regional;
    if (!endpoint) {
        drv_error_set(error, DRV_ERROR_USAGE, "the OSS endpoint is not known");
        return drv_hint(error, "set fs.oss.endpoint or OSS_ENDPOINT, or write oss://BUCKET.ENDPOINT/PATH");
    }
    self->secure = drv_bucket_flag(self, "connection.secure.enabled", TRUE);
    if (!drv_bucket_set_endpoint(self, endpoint, error))
        return drv_prefix(error, "bad OSS endpoint: ");
    if (strstr(self->host, "oss-dls."))
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "%s belongs to OSS-HDFS, which is not supported", self->host);
    self->host_is_bucket = drv_bucket_flag(self, "cname.enabled", FALSE);
    self->path_style = !self->host_is_bucket && is_address(self->host);
    g_autofree char *implied = self->host_is_bucket ? NULL : region_in_host(self->host);
    self->region = drv_text_intern(drv_bucket_setting(self, "region") ?: implied ?: region);
    if (self->region)
        return TRUE;
    drv_error_set(error, DRV_ERROR_USAGE, "the OSS endpoint %s names no region, which signatures need", self->host);
    return drv_hint(error, "set fs.oss.region or OSS_REGION, for example to cn-hangzhou");
}

static gboolean find_encryption(DrvBucket *self, GError **error)
{
    const char *method = drv_bucket_strict_setting(self, "server-side-encryption-algorithm", NULL);

    if (method && !g_strv_contains((const char *const[]){"AES256", "KMS", "SM4", NULL}, method)) {
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, "the encryption method %.20s is not supported", method);
        return drv_hint(error, "set fs.oss.server-side-encryption-algorithm to AES256, KMS or SM4");
    }
    self->encrypts = self->has_opaque_etags = method != NULL;
    drv_pairs_add(self->create_headers, "x-oss-server-side-encryption", method);
    if (g_strcmp0(method, "KMS") == 0)
        drv_pairs_add(self->create_headers, "x-oss-server-side-encryption-key-id",
                      drv_bucket_strict_setting(self, "server-side-encryption-key-id", NULL));
    return TRUE;
}

static gboolean from_environment(G_GNUC_UNUSED const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    return drv_keys_set(keys, drv_variable("OSS_ACCESS_KEY_ID"), drv_variable("OSS_ACCESS_KEY_SECRET"),
                        drv_variable("OSS_SESSION_TOKEN") ?: drv_variable("OSS_SECURITY_TOKEN"), "the environment",
                        error);
}

static gboolean from_instance(G_GNUC_UNUSED const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    static const DrvMetadataService ecs = {"http://100.100.100.200", "DROVER_ECS_METADATA_ENDPOINT",
                                           "ALIBABA_CLOUD_ECS_METADATA_DISABLED", "meta-data/ram/security-credentials/",
                                           "x-aliyun-ecs-metadata-token"};

    return drv_keys_from_instance(&ecs, keys, error);
}

static gboolean choose_key_sources(DrvBucket *self, GError **error)
{
    static const DrvKeySource sources[] = {drv_keys_from_configuration, from_environment, from_instance};
    static const char known[] =
        "^((Simple|Temporary|Aliyun|Common|EnvironmentVariable|EcsSts|InstanceProfile)CredentialsProvider)?$";
    const char *id_key = drv_bucket_key(self, "accessKeyId"),
               *provider_key = drv_bucket_key(self, "credentials.provider");
    g_autofree char *prefix = g_strndup(id_key, strlen(id_key) - strlen("accessKeyId")); /* the three belong together */
    g_auto(GStrv) names = g_strsplit_set(drv_conf_get(self->base.conf, provider_key) ?: "", ", \t\r\n", -1);

    for (char **name = names; *name && !drv_conf_is_defined(self->base.conf, id_key); name++) {
        if (!g_regex_match_simple(known, drv_class_name(*name), G_REGEX_RAW, 0))
            return drv_credentials_refuse_class(*name, provider_key, error);
    }
    drv_credentials_read_keys(self, prefix, DRV_JINDO_KEY_NAMES);
    drv_credentials_read_keys(self, "fs.jfs.cache.oss.", DRV_JINDO_KEY_NAMES);
    drv_credentials_read_keys(self, "jindo.common.", DRV_JINDO_KEY_NAMES);
    memcpy(self->credentials.sources, sources, sizeof sources);
    return TRUE;
}

gboolean drv_oss_configure(DrvBucket *self, const char *authority, GError **error)
{
    const char *dot = strchr(authority, '.');

    if (!drv_bucket_set_name(self, authority, strcspn(authority, "."), error))
        return FALSE;
    if (drv_bucket_flag(self, "requester.pays.enabled", FALSE))
        drv_pairs_add(self->common_headers, "x-oss-request-payer", "requester");
    self->retries = drv_conf_get_size(self->base.conf, drv_bucket_key(self, "attempts.maximum"), 10);
    if (!drv_bucket_set_acl(self, drv_bucket_strict_setting(self, "acl.default", NULL), error))
        return FALSE;
    self->copy_limit = DRV_GIB;
    self->ca_file = self->ca_file ?: g_strdup(drv_variable("OSS_CA_BUNDLE"));
    return find_address(self, dot ? dot + 1 : NULL, error) && find_encryption(self, error) &&
           choose_key_sources(self, error);
}
