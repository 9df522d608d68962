/* What drover doctor asks a bucket. */
#include "storage/diagnostics.h"

#include "storage/object/request.h"

#define SHOWN 4 /* characters of a key's id, as the AWS CLI shows it */

static gboolean may_use_proxy(DrvConf *conf)
{
    static const char *const variables[] = {"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"};
    g_auto(GStrv) keys = drv_conf_keys(conf, "fs.");
    gboolean found = FALSE;

    for (gsize i = 0; i < G_N_ELEMENTS(variables); i++)
        found |= *(g_getenv(variables[i]) ?: "") != 0;
    for (char **key = keys; *key; key++)
        found |= (g_str_has_suffix(*key, ".proxy.host") || g_str_has_suffix(*key, ".proxy.address")) &&
                 drv_conf_get(conf, *key);
    return found;
}

static GStrv endpoint(DrvStorage *storage, char **description)
{
    const DrvBucket *self = (DrvBucket *)storage;
    const char *region = self->region;
    g_autofree char *host = self->provider->host(self, region);
    const char *colon = strrchr(host, ':'), *usual_port = self->secure ? ":443" : ":80";

    *description = g_strdup_printf("%s at %s://%s%s%s", self->provider->name, self->secure ? "https" : "http", host,
                                   region ? ", region " : "", region ?: "");
    if (may_use_proxy(storage->conf))
        return NULL;
    return drv_storage_one_name(g_strconcat(host, colon && !strchr(colon, ']') ? "" : usual_port, NULL));
}

/* A bucket's policy may allow no more than the path itself. */
static char *log_in(DrvStorage *storage, const char *path, GError **error)
{
    g_auto(DrvSigner) signer = {0};
    const DrvKeys *keys = &signer.keys;

    g_free(drv_storage_find(storage, path, error));
    if (*error || !drv_credentials_get((DrvBucket *)storage, &signer, error))
        return NULL;
    if (drv_bucket_option((DrvBucket *)storage, DRV_OPTION_LOGIN))
        return g_strdup(drv_bucket_option((DrvBucket *)storage, DRV_OPTION_LOGIN));
    if (!keys->id)
        return g_strdup("anonymous");
    return g_strdup_printf("the %saccess key ****%s", keys->token ? "temporary " : "",
                           strlen(keys->id) > 2 * (gsize)SHOWN ? keys->id + strlen(keys->id) - SHOWN : "");
}

static gint64 store_time(DrvStorage *storage, const char *path)
{
    DrvBucket *self = (DrvBucket *)storage;
    g_autofree char *prefix = drv_object_prefix(path);
    g_auto(DrvListPage) page = {0};

    return self->provider->api->list(self, &(DrvListQuery){prefix, .limit = 1}, &page, NULL) ? page.time : -1;
}

const DrvDiagnostics drv_bucket_diagnostics = {
    .servers = endpoint,
    .servers_name = "endpoints",
    .resolve_cure = "check the endpoint; a store without a name for each bucket needs -D fs.s3a.path.style.access=true",
    .connect_cure = "check the endpoint's port, its http:// or https://, and any firewall",
    .log_in = log_in,
    .time = store_time,
};
