#include "storage/object/bucket.h"

#include "base/text.h"
#include "storage/location/url.h"
#include "storage/object/xml_api/sigv4.h"

#define TOKEN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._~+/="
#define MAX_LIFETIME 86400 /* seconds */

/* Azure gives the lifetime as a string. */
gboolean drv_oauth_parse(const char *text, gint64 now, DrvKeys *keys, GError **error)
{
    g_autoptr(json_t) json = json_loads(text, 0, NULL);
    const char *token = drv_json_get_text(json, "access_token"), *digits = drv_json_get_text(json, "expires_in");
    gint64 lifetime = digits ? g_ascii_strtoll(digits, NULL, 10) : drv_json_get_number(json, "expires_in");

    if (!token || !*token || token[strspn(token, TOKEN_CHARACTERS)])
        return drv_fail(error, DRV_ERROR_MALFORMED, "the reply holds no token");
    *keys = (DrvKeys){.token = g_strdup(token), .expires = lifetime > 0 ? now + MIN(lifetime, MAX_LIFETIME) : 0};
    return TRUE;
}

static gboolean take_token(const DrvBucket *bucket, const DrvHttpReply *reply, DrvKeys *keys, GError **error)
{
    return drv_oauth_parse(reply->body->str, g_get_real_time() / G_USEC_PER_SEC + bucket->clock_offset, keys, error);
}

gboolean drv_oauth_exchange(const DrvBucket *bucket, const char *url, const GPtrArray *form, DrvKeys *keys,
                            GError **error)
{
    g_autofree char *body = drv_sigv4_query(form, "=");
    g_autoptr(GPtrArray) headers = drv_pairs_new();
    const DrvHttpRequest request = {"POST", url, headers, .body = {.data = body, .length = strlen(body)}};

    if (!drv_url_is_safe_for_secrets(url))
        return drv_fail(error, DRV_ERROR_DENIED, "the token endpoint must use https, or name this machine");
    drv_pairs_add(headers, "content-type", "application/x-www-form-urlencoded");
    g_autoptr(DrvHttpReply) reply = drv_token_service_send(&request, FALSE, 3, error);
    if (!reply && error && drv_error_is(*error, DRV_ERROR_TRANSIENT))
        drv_error_recode(error, DRV_ERROR_UNREACHABLE);
    return reply && take_token(bucket, reply, keys, error);
}

gboolean drv_oauth_from_instance(const DrvBucket *bucket, const char *url, const char *header, const char *value,
                                 DrvKeys *keys, GError **error)
{
    g_autoptr(GPtrArray) headers = drv_pairs_new();
    g_autoptr(GError) local = NULL;

    drv_pairs_add(headers, header, value);
    g_autoptr(DrvHttpReply) reply =
        drv_token_service_send(&(DrvHttpRequest){.method = "GET", .url = url, .headers = headers}, TRUE, 2, &local);
    if (reply)
        return take_token(bucket, reply, keys, error);
    if (drv_error_is(local, DRV_ERROR_TRANSIENT)) {
        drv_debug("the metadata service does not answer: %s", local->message);
        drv_error_recode(&local, DRV_ERROR_NOT_FOUND);
    }
    return drv_propagate(error, &local);
}

void drv_oauth_authorize(const DrvKeys *keys, GPtrArray *headers)
{
    g_autofree char *value = keys->token ? g_strconcat("Bearer ", keys->token, NULL) : NULL;

    drv_pairs_add(headers, "authorization", value);
}
