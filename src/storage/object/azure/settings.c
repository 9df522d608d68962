/* How to reach a container, from its URL, the keys of hadoop-azure, and the variables of Azure's own tools. */
#include "storage/object/azure/azure.h"

#include "base/text.h"
#include "storage/location/url.h"

#define USUAL_SUFFIX ".blob.core.windows.net"
#define AZURE_HOSTS                                                                                                    \
    "\\.(core\\.(windows\\.net|chinacloudapi\\.cn|usgovcloudapi\\.net)|fabric\\.microsoft\\.com)(:443)?$"

/* What a driver on YARN has settled for its tasks. */
#define TASK_ENDPOINT "task.endpoint"
#define TASK_NAMESPACE "task.namespace"

/* The same account's host for the other API. */
static char *host_for(const char *host, const char *api)
{
    const char *dot = strchr(host, '.');
    const char *rest =
        dot && (g_str_has_prefix(dot, ".dfs.") || g_str_has_prefix(dot, ".blob.")) ? strchr(dot + 1, '.') : NULL;

    return rest ? g_strdup_printf("%.*s.%s%s", (int)(dot - host), host, api, rest) : g_strdup(host);
}

static char *full_host(const char *typed)
{
    return g_strconcat(typed, strpbrk(typed, ".:") ? "" : USUAL_SUFFIX, NULL);
}

const char *drv_azure_setting(const DrvBucket *self, const char *name)
{
    const char *typed = drv_bucket_option(self, DRV_AZURE_OPTION_HOST);
    g_autofree char *full = full_host(typed), *blob = host_for(full, "blob"), *dfs = host_for(full, "dfs");
    const char *const hosts[] = {typed, blob, dfs};

    for (gsize i = 0; i < G_N_ELEMENTS(hosts); i++) {
        g_autofree char *of_container = g_strconcat("fs.azure.", name, ".", self->name, ".", hosts[i], NULL);
        g_autofree char *of_account = g_strconcat("fs.azure.", name, ".", hosts[i], NULL);
        const char *value = drv_bucket_value(self, of_container) ?: drv_bucket_value(self, of_account);
        if (value)
            return value;
    }
    g_autofree char *of_all = g_strconcat("fs.azure.", name, NULL);
    return drv_bucket_value(self, of_all);
}

static char *find_field(const char *connection, const char *name)
{
    g_auto(GStrv) fields = g_strsplit(connection ?: "", ";", -1);
    gsize length = strlen(name);

    for (char **field = fields; *field; field++) {
        if (g_ascii_strncasecmp(g_strstrip(*field), name, length) == 0 && (*field)[length] == '=')
            return g_strdup(*field + length + 1);
    }
    return NULL;
}

/* One with a SAS may name its account only in its endpoint. */
char *drv_azure_connection_field(const DrvBucket *self, const char *name)
{
    const char *connection = drv_variable("AZURE_STORAGE_CONNECTION_STRING");
    g_autofree char *endpoint = find_field(connection, "BlobEndpoint"), *named = find_field(connection, "AccountName");
    g_autofree char *implied = drv_text_capture("^\\w+://(?|[^/]+/([^/]+)|([^./]+))", endpoint ?: "");

    if (g_ascii_strcasecmp(named ?: implied ?: "", drv_bucket_option(self, DRV_OPTION_ACCOUNT)) != 0)
        return NULL;
    return find_field(connection, name);
}

static gboolean read_authority(DrvBucket *self, const char *authority, GError **error)
{
    const char *at = strchr(authority, '@'), *url = self->base.url;
    g_autofree char *host = at ? drv_url_split_host(at + 1, &(guint16){0}, NULL) : NULL;

    if (!host || at == authority) {
        drv_error_set(error, DRV_ERROR_USAGE, "\"%s\" does not name a container and an account", authority);
        return drv_hint(error, "write %.*s://CONTAINER@ACCOUNT.%s.core.windows.net/PATH", (int)strcspn(url, ":"), url,
                        *url == 'w' ? "blob" : "dfs");
    }
    g_autofree char *account = g_ascii_strdown(host, (gssize)strcspn(host, "."));
    drv_bucket_set_option(self, DRV_OPTION_ACCOUNT, account);
    drv_bucket_set_option(self, DRV_AZURE_OPTION_HOST, at + 1);
    return drv_bucket_set_name(self, authority, at - authority, error);
}

static gboolean is_address(const char *authority)
{
    g_autofree char *host = drv_url_split_host(authority, &(guint16){0}, NULL);

    return host && (g_hostname_is_ip_address(host) || g_str_equal(host, "localhost"));
}

/* An emulator's endpoint has the account as its path. One that has another account would lead to the wrong data. */
static gboolean set_endpoint(DrvBucket *self, const char *endpoint, GError **error)
{
    g_autofree char *root = drv_text_capture("^((?:\\w+://)?[^/?]*)", endpoint);
    g_autofree char *path = g_strstrip(g_strdelimit(g_strdup(endpoint + strlen(root)), "/", ' '));
    const char *account = drv_bucket_option(self, DRV_OPTION_ACCOUNT);

    if (!drv_bucket_set_endpoint(self, root, error))
        return drv_prefix(error, "bad Azure endpoint: ");
    gboolean is_azure = g_regex_match_simple(AZURE_HOSTS, self->host, G_REGEX_RAW, 0);
    g_autofree char *named = *path ? g_strdup(path) : is_azure ? g_strndup(self->host, strcspn(self->host, ".")) : NULL;
    if (named && !g_str_equal(named, account)) {
        drv_error_set(error, DRV_ERROR_USAGE, "the Azure endpoint %s is not that of the account %s", self->host,
                      account);
        return drv_hint(error, "correct or unset fs.azure.abfs.endpoint and AZURE_STORAGE_SERVICE_ENDPOINT");
    }
    g_autofree char *given = self->host, *dfs = host_for(given, "dfs");
    self->path_style = *path || is_address(given);
    self->host = host_for(given, "blob");
    drv_bucket_set_option(self, DRV_AZURE_OPTION_DFS_HOST, dfs);
    return TRUE;
}

/* `*is_trusted`: the host is Azure's, or one that the user has configured. A URL may come from a table's location. */
static gboolean find_address(DrvBucket *self, gboolean *is_trusted, GError **error)
{
    g_autofree char *connected = drv_azure_connection_field(self, "BlobEndpoint");
    g_autofree char *typed = full_host(drv_bucket_option(self, DRV_AZURE_OPTION_HOST));
    const char *endpoint = drv_bucket_setting(self, TASK_ENDPOINT) ?: drv_azure_setting(self, "abfs.endpoint");
    gboolean demands_tls = g_str_has_prefix(self->base.url, "abfss:") || g_str_has_prefix(self->base.url, "wasbs:");

    endpoint = endpoint ?: connected ?: drv_variable("AZURE_STORAGE_SERVICE_ENDPOINT");
    self->secure = demands_tls || g_ascii_strcasecmp(drv_azure_setting(self, "always.use.https") ?: "", "false") != 0;
    if (!set_endpoint(self, endpoint ?: typed, error))
        return FALSE;
    *is_trusted = endpoint || g_regex_match_simple(AZURE_HOSTS, self->host, G_REGEX_RAW, 0);
    return !demands_tls || drv_bucket_check_token_transport(self, error);
}

static gboolean refuse_encryption(const DrvBucket *self, GError **error)
{
    static const char *const names[] = {"encryption.encoded.client-provided-key", "encryption.context.provider.type"};

    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        if (drv_azure_setting(self, names[i])) {
            drv_error_set(error, DRV_ERROR_UNSUPPORTED, "fs.azure.%s is not supported", names[i]);
            return drv_hint(
                error, "use an account or an encryption scope with a customer-managed key, which needs no setting");
        }
    }
    return TRUE;
}

static gboolean find_namespace(DrvBucket *self, GError **error)
{
    const char *is_enabled = drv_bucket_setting(self, TASK_NAMESPACE) ?: drv_azure_setting(self, "account.hns.enabled");

    if (!is_enabled)
        return TRUE;
    if (g_ascii_strcasecmp(is_enabled, "true") == 0)
        self->namespace_kind = DRV_NAMESPACE_HIERARCHICAL;
    else if (g_ascii_strcasecmp(is_enabled, "false") == 0)
        self->namespace_kind = DRV_NAMESPACE_FLAT;
    else
        return drv_fail(error, DRV_ERROR_USAGE, "fs.azure.account.hns.enabled is neither true nor false");
    return TRUE;
}

gboolean drv_azure_configure(DrvBucket *self, const char *authority, GError **error)
{
    gboolean is_trusted = FALSE;

    if (!read_authority(self, authority, error) || !find_address(self, &is_trusted, error))
        return FALSE;
    if (!refuse_encryption(self, error) || !find_namespace(self, error))
        return FALSE;
    self->retries = drv_conf_get_size(self->base.conf, "fs.azure.io.retry.max.retries", 10);
    self->alters_backslashes = TRUE;
    return drv_azure_choose_credentials(self, is_trusted, error);
}

void drv_azure_share(const DrvBucket *self, const DrvKeys *keys, DrvConf *conf)
{
    g_autofree char *endpoint = g_strconcat(self->secure ? "https://" : "http://", self->host, "/",
                                            self->path_style ? drv_bucket_option(self, DRV_OPTION_ACCOUNT) : "", NULL);

    drv_bucket_define(self, conf, TASK_ENDPOINT, endpoint);
    drv_bucket_define(self, conf, TASK_NAMESPACE, drv_azure_has_namespace((DrvBucket *)self) ? "true" : "false");
    drv_azure_share_credentials(self, keys, conf);
}
