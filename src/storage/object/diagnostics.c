/* What drover doctor asks a bucket. */
#include "storage/diagnostics.h"

#include "base/context.h"
#include "storage/object/private.h"

#define SHOWN 4 /* characters of a key's id, as the AWS CLI shows it */

static gboolean may_use_proxy(DrvConf *conf)
{
    static const char *const variables[] = {"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"};
    g_auto(GStrv) keys = drv_conf_keys(conf, "fs.");
    gboolean found = FALSE;

    for (gsize i = 0; i < G_N_ELEMENTS(variables); i++)
        found |= *(g_getenv(variables[i]) ?: "") != 0;
    for (char **key = keys; *key; key++)
        found |= g_str_has_suffix(*key, ".proxy.host") && drv_conf_get(conf, *key);
    return found;
}

static GStrv endpoint(DrvStorage *storage, char **description)
{
    const DrvS3Client *client = &((DrvS3 *)storage)->client;
    g_autofree char *host = drv_s3_host(&client->settings, client->region);
    const char *colon = strrchr(host, ':');

    *description = g_strdup_printf("%s at %s://%s, region %s", drv_s3_service(&client->settings),
                                   client->settings.secure ? "https" : "http", host, client->region ?: "not set");
    if (may_use_proxy(storage->conf))
        return NULL;
    return drv_storage_one_name(g_strconcat(host,
                                            colon && !strchr(colon, ']') ? ""
                                            : client->settings.secure    ? ":443"
                                                                         : ":80",
                                            NULL));
}

/* A bucket's policy may allow no more than the path itself. */
static char *log_in(DrvStorage *storage, const char *path, GError **error)
{
    const DrvS3Client *client = &((DrvS3 *)storage)->client;
    g_auto(DrvKeys) keys = {0};

    g_free(drv_storage_find(storage, path, error));
    if (*error ||
        !drv_credentials_get(client->credentials, g_get_real_time() / DRV_SECOND + client->clock_offset, &keys, error))
        return NULL;
    if (!keys.id)
        return g_strdup("anonymous");
    return g_strdup_printf("the %saccess key ****%s", keys.token ? "temporary " : "",
                           strlen(keys.id) > 2 * (gsize)SHOWN ? keys.id + strlen(keys.id) - SHOWN : "");
}

static gint64 store_time(DrvStorage *storage, const char *path)
{
    g_auto(DrvS3Call) call = drv_s3_call("GET", "");
    g_autofree char *prefix = drv_s3_prefix(path);

    drv_pairs_add(call.query, "list-type", "2");
    drv_pairs_add(call.query, "max-keys", "1");
    drv_pairs_add(call.query, "prefix", prefix);
    g_autoptr(DrvHttpReply) reply = drv_s3_send(&((DrvS3 *)storage)->client, &call, NULL);
    return reply ? drv_http_date(reply, "date") : -1;
}

const DrvDiagnostics drv_s3_diagnostics = {
    .servers = endpoint,
    .servers_name = "endpoints",
    .resolve_cure = "check the endpoint; a store without a name for each bucket needs -D fs.s3a.path.style.access=true",
    .connect_cure = "check the endpoint's port, its http:// or https://, and any firewall",
    .log_in = log_in,
    .time = store_time,
};
