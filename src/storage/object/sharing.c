/* A bucket's address and keys, wherever they came from, as settings that win over any others. */
#include "storage/object/client.h"

#include "base/context.h"

static void define(const DrvS3Settings *settings, DrvConf *conf, const char *name, const char *value)
{
    g_autofree char *key =
        g_strdup_printf("fs.%s.bucket.%s.%s", settings->is_oss ? "oss" : "s3a", settings->bucket, name);

    drv_conf_set(conf, key, value ?: "", DRV_CONF_DEFINED);
}

gboolean drv_s3_client_share(DrvS3Client *self, DrvSharing *sharing, GError **error)
{
    static const char *const names[][5] = {
        {"access.key", "secret.key", "session.token", "endpoint.region", "aws.credentials.provider"},
        {"accessKeyId", "accessKeySecret", "securityToken", "region", "credentials.provider"}};
    const DrvS3Settings *settings = &self->settings;
    gint64 now = g_get_real_time() / DRV_SECOND + self->clock_offset;
    g_autofree char *endpoint =
        g_strconcat(settings->secure ? "https://" : "http://", settings->host ?: "s3.amazonaws.com", NULL);
    g_auto(DrvKeys) keys = {0};

    if (!drv_credentials_get(self->credentials, now, &keys, error))
        return FALSE;
    const char *const values[] = {keys.id, keys.secret, keys.token, self->region,
                                  keys.id ? NULL : "AnonymousAWSCredentialsProvider"};
    for (gsize i = 0; i < G_N_ELEMENTS(values); i++)
        define(settings, sharing->conf, names[settings->is_oss][i], values[i]);
    define(settings, sharing->conf, "endpoint", endpoint);
    sharing->ca_file = settings->ca_file;
    if (keys.expires)
        drv_warn("the keys of %s expire in %d minutes, and tasks cannot renew them", settings->bucket,
                 (int)((keys.expires - now) / 60));
    return TRUE;
}
