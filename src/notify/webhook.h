/* notify/webhook.h: a JSON document, posted to a webhook. No error repeats the URL or the answer: both may hold
 * secrets. */
#pragma once
#include "base/http.h"
#include "base/text.h"

typedef struct {
    const char *url;
    const char *authorization; /* or NULL */

    /* Optional: judges an answer whose status is 2xx. */
    gboolean (*accept)(const DrvHttpReply *reply, GError **error);
} DrvWebhook;

/* DRV_ERROR_USAGE unless it is an http or https URL. */
gboolean drv_webhook_check_url(const char *url, GError **error);

/* Tries three times. */
gboolean drv_webhook_post(const DrvWebhook *webhook, const json_t *document, GError **error);
