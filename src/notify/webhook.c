#include "notify/webhook.h"

#include "base/retry.h"

gboolean drv_webhook_check_url(const char *url, GError **error)
{
    g_autofree char *scheme = NULL, *host = NULL;
    gboolean has_host =
        !strpbrk(url, " \t") && g_uri_split_network(url, G_URI_FLAGS_ENCODED, &scheme, &host, NULL, NULL) && *host;

    return (has_host && g_strv_contains((const char *const[]){"https", "http", NULL}, scheme)) ||
           drv_fail(error, DRV_ERROR_USAGE, "it must be an https:// or http:// URL");
}

static gboolean attempt(const DrvWebhook *webhook, DrvHttp *http, const DrvHttpRequest *request, GError **error)
{
    g_autoptr(DrvHttpReply) reply = drv_http_send(http, request, error);

    if (!reply)
        return FALSE;
    if (reply->status / 100 != 2)
        return drv_fail(error, reply->status >= 500 || reply->status == 429 ? DRV_ERROR_TRANSIENT : DRV_ERROR_FAILED,
                        "it answered with HTTP status %ld", reply->status);
    return !webhook->accept || webhook->accept(reply, error);
}

gboolean drv_webhook_post(const DrvWebhook *webhook, const json_t *document, GError **error)
{
    gboolean is_encrypted = g_ascii_strncasecmp(webhook->url, "https", strlen("https")) == 0;
    g_autofree char *body = json_dumps(document, JSON_COMPACT | JSON_REAL_PRECISION(9));
    g_autoptr(GPtrArray) headers = drv_pairs_new();
    g_autoptr(DrvHttp) http = drv_http_new(&(DrvHttpSettings){.connect_timeout = 5 * DRV_SECOND,
                                                              .timeout = 10 * DRV_SECOND,
                                                              .ca_file = g_getenv("SSL_CERT_FILE"),
                                                              .proxy = is_encrypted ? NULL : ""});
    DrvRetry retry = {.pause = 200 * DRV_MS, .max_pause = DRV_SECOND, .retries = 2};
    const DrvHttpRequest request = {
        .method = "POST", .url = webhook->url, .headers = headers, .body = {.data = body, .length = strlen(body)}};
    g_autoptr(GError) local = NULL;

    drv_pairs_add(headers, "authorization", webhook->authorization);
    drv_pairs_add(headers, "content-type", "application/json");
    while (!attempt(webhook, http, &request, &local)) {
        if (!drv_retry_again(&retry, &local))
            return drv_propagate(error, &local);
    }
    return TRUE;
}
