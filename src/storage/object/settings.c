/* The settings that all providers share, and how each finds its own. */
#include "storage/object/bucket.h"

#include "base/context.h"
#include "base/text.h"
#include "storage/location/credential_store.h"
#include "storage/location/url.h"

#define SHARED_PREFIX "drover.shared." /* of what a driver has settled for its tasks */

const char *drv_variable(const char *name)
{
    g_autofree char *value = g_strstrip(g_strdup(g_getenv(name) ?: ""));

    return *value ? drv_text_intern(value) : NULL;
}

const char *drv_bucket_value(const DrvBucket *self, const char *key)
{
    return drv_credential_stores_get(self->base.conf, self->credential_stores, key);
}

/* The first of the bucket's own keys for `name` that is set, if only to nothing by -D; or NULL. S3A has a long form. */
static const char *own_key(const DrvBucket *self, const char *name)
{
    const char *prefix = self->provider->key_prefix;
    const char *const forms[][2] = {{SHARED_PREFIX, ""}, {"", prefix}, {"", ""}};

    for (gsize i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autofree char *key = g_strconcat(forms[i][0], prefix, "bucket.", self->name, ".", forms[i][1], name, NULL);
        if (drv_conf_is_defined(self->base.conf, key) || drv_bucket_value(self, key))
            return drv_text_intern(key);
    }
    return NULL;
}

static const char *common_key(const DrvBucket *self, const char *name)
{
    g_autofree char *key = g_strconcat(self->provider->key_prefix, name, NULL);

    return drv_text_intern(key);
}

const char *drv_bucket_key(const DrvBucket *self, const char *name)
{
    DrvConf *conf = self->base.conf;
    const char *own = own_key(self, name), *common = common_key(self, name);

    return own && (drv_conf_is_defined(conf, own) || !drv_conf_is_defined(conf, common)) ? own : common;
}

const char *drv_bucket_setting(const DrvBucket *self, const char *name)
{
    return drv_bucket_value(self, drv_bucket_key(self, name));
}

const char *drv_bucket_strict_setting(const DrvBucket *self, const char *name, const char *old_name)
{
    const char *own = own_key(self, name) ?: own_key(self, old_name ?: name);

    if (own)
        return drv_bucket_value(self, own);
    return drv_bucket_value(self, common_key(self, name)) ?: drv_bucket_value(self, common_key(self, old_name ?: name));
}

void drv_bucket_set_option(DrvBucket *self, const char *name, const char *value)
{
    if (value)
        g_hash_table_replace(self->options, g_strdup(name), g_strdup(value));
}

const char *drv_bucket_option(const DrvBucket *self, const char *name)
{
    return g_hash_table_lookup(self->options, name);
}

gboolean drv_bucket_set_acl(DrvBucket *self, const char *name, GError **error)
{
    static const char *const acls[][2] = {
        {"Private", "private"},
        {"PublicRead", "public-read"},
        {"PublicReadWrite", "public-read-write"},
        {"AuthenticatedRead", "authenticated-read"},
        {"AwsExecRead", "aws-exec-read"},
        {"BucketOwnerRead", "bucket-owner-read"},
        {"BucketOwnerFullControl", "bucket-owner-full-control"},
        {"LogDeliveryWrite", "log-delivery-write"},
        {"Default", NULL},
    };

    for (gsize i = 0; name && i < G_N_ELEMENTS(acls); i++) {
        if (g_ascii_strcasecmp(name, acls[i][0]) == 0 || g_ascii_strcasecmp(name, acls[i][1] ?: "") == 0) {
            self->acl = acls[i][1];
            return TRUE;
        }
    }
    return !name || drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a canned ACL", name) ||
           drv_hint(error, "set %sacl.default to one such as Private or BucketOwnerFullControl",
                    self->provider->key_prefix);
}

gboolean drv_bucket_flag(const DrvBucket *self, const char *name, gboolean fallback)
{
    return drv_conf_get_boolean(self->base.conf, drv_bucket_key(self, name), fallback);
}

void drv_bucket_define(const DrvBucket *self, DrvConf *conf, const char *name, const char *value)
{
    g_autofree char *key =
        g_strconcat(SHARED_PREFIX, self->provider->key_prefix, "bucket.", self->name, ".", name, NULL);

    drv_conf_set(conf, key, value ?: "", DRV_CONF_DEFINED);
}

/* The bucket's own list replaces that of all buckets, and either comes before Hadoop's. */
static gboolean load_credential_stores(DrvBucket *self, GError **error)
{
    DrvConf *conf = self->base.conf;
    const char *own = drv_bucket_strict_setting(self, "security.credential.provider.path", NULL);
    g_autofree char *list = g_strjoin(",", own ?: drv_conf_get(conf, "fs.s3a.security.credential.provider.path") ?: "",
                                      drv_conf_get(conf, "hadoop.security.credential.provider.path") ?: "", NULL);

    self->credential_stores = g_strsplit(list, ",", -1);
    for (char **each = self->credential_stores; *each; each++)
        g_strstrip(*each);
    return drv_credential_stores_load(conf, self->credential_stores, error);
}

gboolean drv_bucket_set_name(DrvBucket *self, const char *authority, gsize length, GError **error)
{
    const char *url = self->base.url;

    self->name = g_strndup(authority, length);
    if (g_ascii_isalnum(*authority) && strspn(authority, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._") >= length)
        return load_credential_stores(self, error);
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

gboolean drv_bucket_check_token_transport(const DrvBucket *self, GError **error)
{
    g_autofree char *url = g_strconcat(self->secure ? "https://" : "http://", self->host, NULL);

    if (drv_url_is_safe_for_secrets(url))
        return TRUE;
    drv_error_set(error, DRV_ERROR_USAGE, "a token would go to %s without TLS, where anyone on the way could use it",
                  url);
    return drv_hint(error, "use https:// in the endpoint (%s)", self->provider->endpoint_settings);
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
        .proxy = proxy ?: drv_bucket_option(self, DRV_OPTION_PROXY),
        .proxy_user = drv_bucket_setting(self, "proxy.username"),
        .proxy_password = drv_bucket_setting(self, "proxy.password"),
    });
}

gboolean drv_bucket_configure(DrvBucket *self, const char *authority, GError **error)
{
    DrvConf *conf = self->base.conf;
    guint64 days = drv_conf_get_size(conf, "drover.thaw.days", 3);

    self->options = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    self->common_headers = drv_pairs_new();
    self->key_headers = drv_pairs_new();
    self->create_headers = drv_pairs_new();
    self->ca_file = g_strdup(drv_conf_get(conf, DRV_CA_FILE_KEY));
    if (!self->provider->configure(self, authority, error))
        return FALSE;
    if (self->region && !drv_is_region(self->region))
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a region", self->region);
    self->retries = MIN(self->retries, 1000);
    self->restore_days = drv_conf_get_boolean(conf, "drover.thaw", FALSE) ? CLAMP(days, 1, 365) : 0;
    self->etag_is_md5 = drv_conf_get_boolean(conf, "drover.s3.etag.is.md5", TRUE);
    self->allows_record = drv_conf_get_boolean(conf, "drover.s3.record", TRUE);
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
    sharing->has_temporary_keys = signer.keys.expires || signer.keys.token;
    return TRUE;
}
