/* The settings that all providers share, and how each finds its own. */
#include "storage/object/bucket.h"

#include "base/context.h"
#include "storage/location/url.h"

const char *drv_variable(const char *name)
{
    g_autofree char *value = g_strstrip(g_strdup(g_getenv(name) ?: ""));

    return *value ? g_intern_string(value) : NULL;
}

static char *own_key(const DrvBucket *self, const char *name)
{
    return g_strdup_printf("%sbucket.%s.%s", self->provider->key_prefix, self->name, name);
}

const char *drv_bucket_key(const DrvBucket *self, const char *name)
{
    DrvConf *conf = self->base.conf;
    g_autofree char *own = own_key(self, name), *common = g_strconcat(self->provider->key_prefix, name, NULL);
    gboolean is_own = drv_conf_is_defined(conf, own) || (drv_conf_get(conf, own) && !drv_conf_is_defined(conf, common));

    return g_intern_string(is_own ? own : common);
}

const char *drv_bucket_setting(const DrvBucket *self, const char *name)
{
    return drv_conf_get(self->base.conf, drv_bucket_key(self, name));
}

gboolean drv_bucket_flag(const DrvBucket *self, const char *name, gboolean fallback)
{
    return drv_conf_get_boolean(self->base.conf, drv_bucket_key(self, name), fallback);
}

void drv_bucket_define(const DrvBucket *self, DrvConf *conf, const char *name, const char *value)
{
    g_autofree char *key = own_key(self, name);

    drv_conf_set(conf, key, value ?: "", DRV_CONF_DEFINED);
}

gboolean drv_bucket_set_name(DrvBucket *self, const char *authority, gsize length, GError **error)
{
    const char *url = self->base.url;

    self->name = g_strndup(authority, length);
    if (g_ascii_isalnum(*authority) && strspn(authority, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._") >= length)
        return TRUE;
    drv_error_set(error, DRV_ERROR_USAGE, "\"%s\" is not the name of a bucket", authority);
    return drv_hint(error, "write %.*s://BUCKET/PATH; the endpoint goes in %s", (int)strcspn(url, ":"), url,
                    self->provider->endpoint_settings);
}

gboolean drv_bucket_set_endpoint(DrvBucket *self, const char *endpoint, GError **error)
{
    const char *usual_scheme = self->secure ? "https://" : "http://";
    g_autofree char *full = g_strconcat(strstr(endpoint, "://") ? "" : usual_scheme, endpoint, NULL);
    g_auto(DrvUrl) url = {0};

    if (!drv_url_parse(&url, full, error))
        return FALSE;
    g_autofree char *host = drv_url_split_host(url.authority, &(guint16){0}, error);
    if (!host)
        return FALSE;
    self->secure = g_strcmp0(url.scheme, "https") == 0;
    self->host = g_ascii_strdown(url.authority, -1);
    if ((!self->secure && g_strcmp0(url.scheme, "http") != 0) || url.path[strspn(url.path, "/")])
        return drv_fail(error, DRV_ERROR_USAGE,
                        "\"%s\" is not a host with http:// or https:// before it and no path after it", endpoint);
    return TRUE;
}

gboolean drv_is_region(const char *text)
{
    return *text && !text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_")];
}

static DrvHttp *make_http(const DrvBucket *self)
{
    DrvConf *conf = self->base.conf;
    gboolean proxy_is_secure = drv_bucket_flag(self, "proxy.ssl.enabled", FALSE);
    const char *host = drv_bucket_setting(self, "proxy.host");
    const char *port = drv_bucket_setting(self, "proxy.port") ?: (proxy_is_secure ? "443" : "80");
    g_autofree char *proxy = host ? g_strconcat(proxy_is_secure ? "https://" : "http://", host, ":", port, NULL) : NULL;

    return drv_http_new(&(DrvHttpSettings){
        .connect_timeout =
            drv_conf_get_duration(conf, drv_bucket_key(self, "connection.establish.timeout"), DRV_MS, 5 * DRV_SECOND),
        .timeout = drv_conf_get_duration(conf, drv_bucket_key(self, "connection.timeout"), DRV_MS, 60 * DRV_SECOND),
        .ca_file = self->ca_file,
        .proxy = proxy,
        .proxy_user = drv_bucket_setting(self, "proxy.username"),
        .proxy_password = drv_bucket_setting(self, "proxy.password"),
    });
}

gboolean drv_bucket_configure(DrvBucket *self, const char *authority, GError **error)
{
    DrvConf *conf = self->base.conf;
    guint64 days = drv_conf_get_size(conf, "drover.thaw.days", 3);

    self->common_headers = drv_pairs_new();
    self->key_headers = drv_pairs_new();
    self->create_headers = drv_pairs_new();
    self->ca_file = g_strdup(drv_conf_get(conf, DRV_CA_FILE_KEY));
    if (!self->provider->configure(self, authority, error))
        return FALSE;
    if (!drv_is_region(self->region))
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a region", self->region);
    self->retries = MIN(self->retries, 1000);
    self->restore_days = drv_conf_get_boolean(conf, "drover.thaw", FALSE) ? CLAMP(days, 1, 365) : 0;
    self->etag_is_md5 = drv_conf_get_boolean(conf, "drover.s3.etag.is.md5", TRUE);
    self->copy_limit = drv_conf_get_size(conf, "drover.s3.copy.limit", self->copy_limit);
    self->outage_timeout = drv_conf_get_duration(conf, "drover.failover.timeout", DRV_SECOND, 120 * DRV_SECOND);
    self->lease = drv_conf_get_duration(conf, "drover.s3.lease", DRV_SECOND, 60 * DRV_SECOND);
    self->http = make_http(self);
    return TRUE;
}

gboolean drv_bucket_share(DrvStorage *storage, DrvSharing *sharing, GError **error)
{
    DrvBucket *self = (DrvBucket *)storage;
    g_auto(DrvSigner) signer = {0};

    if (!drv_credentials_get(self, &signer, error))
        return FALSE;
    self->provider->share(self, &signer.keys, sharing->conf);
    sharing->ca_file = self->ca_file;
    if (signer.keys.expires)
        drv_warn("the keys of %s expire in %d minutes, and tasks cannot renew them", self->name,
                 (int)((signer.keys.expires - signer.time) / 60));
    return TRUE;
}
