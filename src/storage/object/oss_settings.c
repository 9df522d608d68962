/* How to reach an OSS bucket, from the keys of hadoop-aliyun and of Jindo, and from the environment. */
#include "storage/object/oss_settings.h"

#include "base/text.h"
#include "base/error.h"
#include "storage/object/profile.h"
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

gboolean drv_oss_find_address(DrvS3Settings *self, const DrvSettingSources *from, const char *endpoint, GError **error)
{
    const char *region = drv_setting_get(from, "region") ?: drv_aws_variable("OSS_REGION");
    g_autofree char *regional = region ? g_strconcat("oss-", region, ".aliyuncs.com", NULL) : NULL;

    endpoint = endpoint ?: drv_setting_get(from, "endpoint") ?: drv_aws_variable("OSS_ENDPOINT") ?: regional;
    if (!endpoint) {
        drv_error_set(error, DRV_ERROR_USAGE, "the OSS endpoint is not known");
        return drv_hint(error, "set fs.oss.endpoint or OSS_ENDPOINT, or write oss://BUCKET.ENDPOINT/PATH");
    }
    self->secure = drv_conf_get_boolean(from->conf, drv_setting_key(from, "connection.secure.enabled"), TRUE);
    if (!drv_s3_set_endpoint(self, endpoint, error) || !self->host)
        return drv_prefix(error, "bad OSS endpoint: ");
    if (strstr(self->host, "oss-dls."))
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "%s belongs to OSS-HDFS, which is not supported", self->host);
    self->host_is_bucket = drv_conf_get_boolean(from->conf, drv_setting_key(from, "cname.enabled"), FALSE);
    self->path_style = !self->host_is_bucket && is_address(self->host);
    self->region = (self->host_is_bucket ? NULL : region_in_host(self->host)) ?: g_strdup(region);
    if (self->region)
        return TRUE;
    drv_error_set(error, DRV_ERROR_USAGE, "the OSS endpoint %s names no region, which signatures need", self->host);
    return drv_hint(error, "set fs.oss.region or OSS_REGION, for example to cn-hangzhou");
}

gboolean drv_oss_find_encryption(DrvS3Settings *self, const DrvSettingSources *from, GError **error)
{
    const char *method = drv_setting_get(from, "server-side-encryption-algorithm");

    if (method && !g_strv_contains((const char *const[]){"AES256", "KMS", "SM4", NULL}, method)) {
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, "the encryption method %.20s is not supported", method);
        return drv_hint(error, "set fs.oss.server-side-encryption-algorithm to AES256, KMS or SM4");
    }
    drv_pairs_add(self->create_headers, "x-oss-server-side-encryption", method);
    if (g_strcmp0(method, "KMS") == 0)
        drv_pairs_add(self->create_headers, "x-oss-server-side-encryption-key-id",
                      drv_setting_get(from, "server-side-encryption-key-id"));
    return TRUE;
}
