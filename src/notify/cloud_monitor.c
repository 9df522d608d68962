#include "notify/cloud_monitor.h"

#include "base/error.h"
#include "notify/webhook.h"
#include "storage/location/url.h"

static char *variable(char **environment, const char *name)
{
    g_autofree char *value = g_strstrip(g_strdup(g_environ_getenv(environment, name) ?: ""));

    return *value ? g_steal_pointer(&value) : NULL;
}

static char *find_endpoint(char **environment, GError **error)
{
    g_autofree char *endpoint = variable(environment, "cmsEndpoint"), *region = variable(environment, "cmsRegion");

    if (endpoint && drv_url_is_safe_for_secrets(endpoint))
        return g_steal_pointer(&endpoint);
    if (endpoint)
        drv_error_set(error, DRV_ERROR_USAGE, "cmsEndpoint must be an https URL, or one on this machine");
    else if (!region || region[strspn(region, G_CSET_a_2_z G_CSET_DIGITS "-")])
        drv_error_set(error, DRV_ERROR_USAGE, "cmsRegion must be set to a region, such as cn-hangzhou");
    else
        return g_strconcat("https://metrichub-cms-", region, ".aliyuncs.com", NULL);
    return NULL;
}

gboolean drv_cloud_monitor_init(DrvCloudMonitor *self, char **environment, GError **error)
{
    g_autofree char *id = variable(environment, "cmsAccessKeyId"), *secret = variable(environment, "cmsAccessSecret");
    g_autofree char *token = variable(environment, "cmsToken"), *typed_level = variable(environment, "cmsLevel");
    g_autofree char *level = g_ascii_strup(typed_level ?: "WARN", -1);

    if (!id || !secret || !token)
        return drv_fail(error, DRV_ERROR_USAGE, "%s is not set",
                        !id       ? "cmsAccessKeyId"
                        : !secret ? "cmsAccessSecret"
                                  : "cmsToken");
    if (!g_strv_contains((const char *const[]){"INFO", "WARN", "CRITICAL", NULL}, level))
        return drv_fail(error, DRV_ERROR_USAGE, "cmsLevel must be INFO, WARN or CRITICAL");
    g_autofree char *endpoint = find_endpoint(environment, error);
    if (!endpoint)
        return FALSE;
    g_autofree char *escaped = g_uri_escape_string(token, NULL, FALSE), *pair = g_strconcat(id, ":", secret, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    self->url = g_strconcat(endpoint, g_str_has_suffix(endpoint, "/") ? "" : "/", "event/notify?token=", escaped,
                            "&level=", level, NULL);
    self->authorization = g_strconcat("Basic ", encoded, NULL);
    return TRUE;
}

void drv_cloud_monitor_clear(DrvCloudMonitor *self)
{
    g_clear_pointer(&self->url, g_free);
    g_clear_pointer(&self->authorization, g_free);
}

/* The service's own words are left out, since they may repeat the token. */
static gboolean expect_taken(const DrvHttpReply *reply, GError **error)
{
    g_autoptr(json_t) answer = json_loadb(reply->body->str, reply->body->len, 0, NULL);
    const char *text = drv_json_get_text(answer, "code");
    gint64 code = text ? g_ascii_strtoll(text, NULL, 10) : drv_json_get_number(answer, "code");

    return code == 200 || drv_fail(error, DRV_ERROR_FAILED, "it refused with the code %" G_GINT64_FORMAT, code);
}

gboolean drv_cloud_monitor_alert(const DrvCloudMonitor *self, const char *title, const json_t *content, GError **error)
{
    g_autofree char *message = json_dumps(content, JSON_COMPACT);
    g_autoptr(json_t) alert = json_pack("{ss ss ss}", "ruleName", "drover", "title", title, "message", message);

    return drv_webhook_post(&(DrvWebhook){self->url, self->authorization, expect_taken}, alert, error);
}
