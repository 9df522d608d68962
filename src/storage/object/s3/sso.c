/* Keys from IAM Identity Center, for the token that `aws sso login` keeps in ~/.aws/sso/cache. */
#include "storage/object/s3/s3.h"

#include "base/context.h"

#define REFRESH_AHEAD 300 /* seconds */

/* Sends `body` if there is one, and gives the answer. */
static json_t *call(GHashTable *profile, const char *service, const char *host, const char *target,
                    const GPtrArray *headers, const char *body, GError **error)
{
    g_autofree char *regional = drv_aws_host(host, g_hash_table_lookup(profile, "sso-region"));
    const char *endpoint = drv_aws_endpoint(profile, service) ?: regional;
    g_autofree char *url = g_strconcat(strstr(endpoint, "://") ? "" : "https://", endpoint,
                                       g_str_has_suffix(endpoint, "/") ? "" : "/", target, NULL);
    const DrvHttpRequest request = {.method = body ? "POST" : "GET",
                                    .url = url,
                                    .headers = headers,
                                    .body = {.data = body, .length = strlen(body ?: "")}};
    g_autoptr(DrvHttpReply) reply = drv_token_service_send(&request, FALSE, 3, error);

    return reply ? json_loads(reply->body->str, 0, NULL) ?: json_object() : NULL;
}

static gint64 seconds_left(const json_t *cache)
{
    /* Old releases of the AWS CLI write "UTC" for "Z". */
    g_autoptr(GString) text = g_string_new(drv_json_get_text(cache, "expiresAt"));

    g_string_replace(text, "UTC", "Z", 1);
    g_autoptr(GDateTime) moment = g_date_time_new_from_iso8601(text->str, NULL);
    return moment ? g_date_time_to_unix(moment) - g_get_real_time() / DRV_SECOND : 0;
}

/* A session's token lasts an hour. A refresh may spend the refresh token, so the AWS tools must get the new one. */
static void refresh(GHashTable *profile, json_t *cache, const char *path)
{
    g_autoptr(json_t) request = json_pack(
        "{ss ss ss ss}", "grantType", "refresh_token", "clientId", drv_json_get_text(cache, "clientId"), "clientSecret",
        drv_json_get_text(cache, "clientSecret"), "refreshToken", drv_json_get_text(cache, "refreshToken"));
    g_autofree char *body = request ? json_dumps(request, JSON_COMPACT) : NULL;
    g_autoptr(GPtrArray) headers = drv_pairs_new();
    g_autoptr(GError) error = NULL;

    drv_pairs_add(headers, "content-type", "application/json");
    g_autoptr(json_t) answer = body ? call(profile, "sso-oidc", "oidc", "token", headers, body, &error) : NULL;
    if (error)
        drv_debug("cannot refresh the SSO token: %s", error->message);
    if (!drv_json_get_text(answer, "accessToken"))
        return;
    json_int_t lifetime = CLAMP(json_integer_value(json_object_get(answer, "expiresIn")), 0, G_MAXINT32);
    g_autoptr(GDateTime) end = g_date_time_new_from_unix_utc(g_get_real_time() / DRV_SECOND + lifetime);
    g_autofree char *expires = g_date_time_format_iso8601(end);
    json_object_set_new(cache, "expiresAt", json_string(expires));
    json_object_set(cache, "accessToken", json_object_get(answer, "accessToken"));
    if (drv_json_get_text(answer, "refreshToken"))
        json_object_set(cache, "refreshToken", json_object_get(answer, "refreshToken"));
    g_autofree char *text = json_dumps(cache, 0);
    if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &error))
        drv_warn("cannot save the refreshed SSO token: %s", error->message);
}

static char *find_token(GHashTable *profile, GError **error)
{
    static DrvMutex mutex; /* two buckets must not both spend one refresh token */
    const char *name = g_hash_table_lookup(profile, "sso-session") ?: g_hash_table_lookup(profile, "sso-start-url");
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA1, name, -1);
    g_autofree char *path = g_strconcat(g_get_home_dir(), "/.aws/sso/cache/", hash, ".json", NULL);

    DRV_GUARD(&mutex);
    g_autoptr(json_t) cache = json_load_file(path, 0, NULL);
    if (seconds_left(cache) < REFRESH_AHEAD)
        refresh(profile, cache, path);
    if (seconds_left(cache) > 0 && drv_json_get_text(cache, "accessToken"))
        return g_strdup(drv_json_get_text(cache, "accessToken"));
    return drv_fail_null(error, DRV_ERROR_DENIED, cache ? "its token has expired" : "this user has not logged in");
}

static gboolean get_role_credentials(GHashTable *profile, const char *token, DrvKeys *keys, GError **error)
{
    g_autoptr(GPtrArray) pairs = drv_pairs_new(), headers = drv_pairs_new();

    drv_pairs_add(pairs, "account_id", g_hash_table_lookup(profile, "sso-account-id"));
    drv_pairs_add(pairs, "role_name", g_hash_table_lookup(profile, "sso-role-name"));
    drv_pairs_add(headers, "x-amz-sso_bearer_token", token);
    g_autofree char *query = drv_sigv4_query(pairs, "="), *target = g_strconcat("federation/credentials?", query, NULL);
    g_autoptr(json_t) answer = call(profile, "sso", "portal.sso", target, headers, NULL, error);
    const json_t *found = json_object_get(answer, "roleCredentials");
    if (!answer || !drv_keys_set_temporary(keys, drv_json_get_text(found, "accessKeyId"),
                                           drv_json_get_text(found, "secretAccessKey"),
                                           drv_json_get_text(found, "sessionToken"), NULL, error))
        return FALSE;
    keys->expires = MAX(json_integer_value(json_object_get(found, "expiration")), 0) / 1000;
    return TRUE;
}

gboolean drv_aws_keys_from_sso(GHashTable *profile, DrvKeys *keys, GError **error)
{
    gboolean has_role =
        g_hash_table_contains(profile, "sso-account-id") && g_hash_table_contains(profile, "sso-role-name");

    if (!has_role || !drv_is_region(g_hash_table_lookup(profile, "sso-region") ?: ""))
        return drv_fail(error, DRV_ERROR_DENIED,
                        "an AWS profile with SSO needs sso_region, sso_account_id and sso_role_name");
    g_autofree char *token = find_token(profile, error);
    if (token && get_role_credentials(profile, token, keys, error))
        return TRUE;
    g_prefix_error(error, "cannot get the keys of the AWS profile from SSO: ");
    return drv_hint(error, "run aws sso login for that profile");
}
