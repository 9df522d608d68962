#include "storage/object/examine.h"

#include "base/context.h"
#include "storage/object/private.h"

#define SHOWN 4 /* characters of a key's id, as the AWS CLI shows it */

char *drv_s3_endpoint(DrvStorage *storage, char **description)
{
    const DrvS3Client *client = &((DrvS3 *)storage)->client;
    g_autofree char *host = drv_s3_host(&client->settings, client->region);
    const char *colon = strrchr(host, ':');

    *description = g_strdup_printf("%s at %s://%s, region %s", drv_s3_service(&client->settings),
                                   client->settings.secure ? "https" : "http", host, client->region ?: "not set");
    return g_strconcat(host, colon && !strchr(colon, ']') ? "" : client->settings.secure ? ":443" : ":80", NULL);
}

char *drv_s3_describe_login(DrvStorage *storage, GError **error)
{
    const DrvS3Client *client = &((DrvS3 *)storage)->client;
    g_auto(DrvKeys) keys = {0};

    if (!drv_credentials_get(client->credentials, g_get_real_time() / DRV_SECOND + client->clock_offset, &keys, error))
        return NULL;
    if (!keys.id)
        return g_strdup("anonymous");
    return g_strdup_printf("the %saccess key ****%s", keys.token ? "temporary " : "",
                           strlen(keys.id) > 2 * (gsize)SHOWN ? keys.id + strlen(keys.id) - SHOWN : "");
}

gint64 drv_s3_time(DrvStorage *storage, const char *path)
{
    g_auto(DrvS3Call) call = drv_s3_call("GET", "");
    g_autofree char *prefix = drv_s3_prefix(path);

    drv_pairs_add(call.query, "list-type", "2");
    drv_pairs_add(call.query, "max-keys", "1");
    drv_pairs_add(call.query, "prefix", prefix);
    g_autoptr(DrvHttpReply) reply = drv_s3_send(&((DrvS3 *)storage)->client, &call, NULL);
    return reply ? drv_http_date(reply, "date") : -1;
}
