#include "storage/object/roles.h"

#include "base/http.h"
#include "base/retry.h"
#include "base/text.h"
#include "base/xml.h"
#include "storage/object/profile.h"

/* A reply with status 200, or an error. Metadata services are near, so they get a short wait and no proxy. */
static DrvHttpReply *fetch(const DrvHttpRequest *request, gboolean is_near, guint retries, GError **error)
{
    g_autoptr(DrvHttp) http = drv_http_new(&(DrvHttpSettings){
        .connect_timeout = (is_near ? 1 : 5) * DRV_SECOND,
        .timeout = (is_near ? 2 : 20) * DRV_SECOND,
        .ca_file = drv_aws_variable("AWS_CA_BUNDLE"),
        .proxy = is_near ? "" : NULL,
    });
    DrvRetry retry = {.pause = 100 * DRV_MS, .max_pause = DRV_SECOND, .retries = retries};
    g_autoptr(GError) local = NULL;

    do {
        g_autoptr(DrvHttpReply) reply = drv_http_send(http, request, &local);
        if (reply && reply->status == 200)
            return g_steal_pointer(&reply);
        if (reply) {
            g_autoptr(GHashTable) fields = drv_xml_fields(reply->body->str, reply->body->len, "ErrorResponse", NULL);
            const char *code = fields ? g_hash_table_lookup(fields, "Code") : NULL;
            drv_error_set(&local, reply->status >= 500 || reply->status == 429 ? DRV_ERROR_TRANSIENT : DRV_ERROR_DENIED,
                          "HTTP status %ld %.64s", reply->status, code ?: "");
        }
    } while (drv_retry_again(&retry, &local));
    g_propagate_error(error, g_steal_pointer(&local));
    return NULL;
}

static gboolean set_keys(DrvKeys *keys, const char *id, const char *secret, const char *token, const char *expires,
                         GError **error)
{
    g_autoptr(GDateTime) moment = expires ? g_date_time_new_from_iso8601(expires, NULL) : NULL;

    if (!id || !secret)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the reply holds no keys");
    *keys = (DrvKeys){g_strdup(id), g_strdup(secret), g_strdup(token), moment ? g_date_time_to_unix(moment) : 0};
    return TRUE;
}

static gboolean fetch_json_keys(const char *url, const GPtrArray *headers, DrvKeys *keys, GError **error)
{
    g_autoptr(DrvHttpReply) reply =
        fetch(&(DrvHttpRequest){.method = "GET", .url = url, .headers = headers}, TRUE, 3, error);
    g_autoptr(json_t) json = reply ? json_loadb(reply->body->str, reply->body->len, 0, NULL) : NULL;

    const char *secret = drv_json_get_text(json, "SecretAccessKey") ?: drv_json_get_text(json, "AccessKeySecret");
    const char *token = drv_json_get_text(json, "Token") ?: drv_json_get_text(json, "SecurityToken");

    return reply && set_keys(keys, drv_json_get_text(json, "AccessKeyId"), secret, token,
                             drv_json_get_text(json, "Expiration"), error);
}

static char *read_token(const char *path, GError **error)
{
    g_autoptr(GError) local = NULL;
    char *token = NULL;

    if (!g_file_get_contents(path, &token, NULL, &local))
        drv_error_set(error, DRV_ERROR_DENIED, "%s", local->message);
    return token ? g_strstrip(token) : NULL;
}

static gboolean assume_role(const char *region, const char *role, const char *token, DrvKeys *keys, GError **error)
{
    g_autofree char *regional =
        g_strdup_printf("https://sts.%s.amazonaws.com%s/", region, g_str_has_prefix(region, "cn-") ? ".cn" : "");
    g_autoptr(GPtrArray) form = drv_pairs_new();

    drv_pairs_add(form, "Action", "AssumeRoleWithWebIdentity");
    drv_pairs_add(form, "Version", "2011-06-15");
    drv_pairs_add(form, "RoleArn", role);
    drv_pairs_add(form, "RoleSessionName", drv_aws_variable("AWS_ROLE_SESSION_NAME") ?: "drover");
    drv_pairs_add(form, "WebIdentityToken", token);
    g_autofree char *body = drv_sigv4_query(form, FALSE);
    g_autoptr(GPtrArray) headers = drv_pairs_new();
    drv_pairs_add(headers, "content-type", "application/x-www-form-urlencoded");
    const char *url = drv_aws_variable("AWS_ENDPOINT_URL_STS") ?: drv_aws_variable("AWS_ENDPOINT_URL") ?: regional;

    g_autoptr(DrvHttpReply) reply = fetch(
        &(DrvHttpRequest){
            .method = "POST", .url = url, .headers = headers, .body = {.data = body, .length = strlen(body)}},
        FALSE, 3, error);
    g_autoptr(GHashTable) fields =
        reply ? drv_xml_fields(reply->body->str, reply->body->len, "AssumeRoleWithWebIdentityResponse", error) : NULL;
    return fields &&
           set_keys(keys, g_hash_table_lookup(fields, "AccessKeyId"), g_hash_table_lookup(fields, "SecretAccessKey"),
                    g_hash_table_lookup(fields, "SessionToken"), g_hash_table_lookup(fields, "Expiration"), error);
}

gboolean drv_role_of_web_identity(const char *region, DrvKeys *keys, GError **error)
{
    const char *path = drv_aws_variable("AWS_WEB_IDENTITY_TOKEN_FILE"), *role = drv_aws_variable("AWS_ROLE_ARN");

    if (!path || !role)
        return drv_fail(error, DRV_ERROR_NOT_FOUND, "no web identity");
    g_autofree char *token = read_token(path, error);
    return (token && assume_role(region, role, token, keys, error)) ||
           drv_prefix(error, "cannot assume the role in AWS_ROLE_ARN: ");
}

/* The container's token must not cross a network in the clear. */
static gboolean is_safe_for_a_token(const char *url)
{
    static const char *const agents[] = {"localhost", "::1", "169.254.170.2", "169.254.170.23", "fd00:ec2::23", NULL};
    g_autofree char *scheme = NULL, *host = NULL;

    return g_uri_split_network(url, G_URI_FLAGS_NONE, &scheme, &host, NULL, NULL) &&
           (g_str_equal(scheme, "https") || g_strv_contains(agents, host) ||
            (g_hostname_is_ip_address(host) && g_str_has_prefix(host, "127.")));
}

gboolean drv_role_of_container(DrvKeys *keys, GError **error)
{
    const char *relative = drv_aws_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *token_path = drv_aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    g_autofree char *url = relative ? g_strconcat("http://169.254.170.2", relative, NULL)
                                    : g_strdup(drv_aws_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI"));

    if (!url)
        return drv_fail(error, DRV_ERROR_NOT_FOUND, "no container role");
    if (!is_safe_for_a_token(url))
        return drv_fail(error, DRV_ERROR_DENIED,
                        "the container's credentials URI must use https, or name this machine or its agent");
    g_autofree char *token =
        token_path ? read_token(token_path, error) : g_strdup(drv_aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
    g_autoptr(GPtrArray) headers = drv_pairs_new();
    drv_pairs_add(headers, "authorization", token);
    return ((token || !token_path) && fetch_json_keys(url, headers, keys, error)) ||
           drv_prefix(error, "cannot get the container's role: ");
}

/* The two clouds' services differ only in names. */
typedef struct {
    const char *endpoint, *endpoint_variable, *off_variable, *roles, *token_header;
} MetadataService;

static gboolean ask_instance(const MetadataService *service, DrvKeys *keys, GError **error)
{
    const char *endpoint = drv_aws_variable(service->endpoint_variable) ?: service->endpoint;
    g_autofree char *lifetime_header = g_strconcat(service->token_header, "-ttl-seconds", NULL);
    g_autofree char *root = g_strconcat(endpoint, g_str_has_suffix(endpoint, "/") ? "" : "/", "latest/", NULL);
    g_autofree char *token_url = g_strconcat(root, "api/token", NULL);
    g_autofree char *roles_url = g_strconcat(root, service->roles, NULL);
    g_autoptr(GPtrArray) headers = drv_pairs_new();

    if (g_ascii_strcasecmp(drv_aws_variable(service->off_variable) ?: "", "true") == 0)
        return drv_fail(error, DRV_ERROR_NOT_FOUND, "no instance role");
    drv_pairs_add(headers, lifetime_header, "300");
    g_autoptr(DrvHttpReply) session =
        fetch(&(DrvHttpRequest){.method = "PUT", .url = token_url, .headers = headers}, TRUE, 0, NULL);
    g_ptr_array_set_size(headers, 0);
    drv_pairs_add(headers, service->token_header, session ? g_strstrip(session->body->str) : NULL);
    g_autoptr(DrvHttpReply) roles =
        fetch(&(DrvHttpRequest){.method = "GET", .url = roles_url, .headers = headers}, TRUE, 0, NULL);
    if (!roles)
        return drv_proceed(error) && drv_fail(error, DRV_ERROR_NOT_FOUND, "no instance role");

    g_autofree char *role = g_uri_escape_string(g_strdelimit(roles->body->str, "\r\n", 0), "+=,@", FALSE);
    g_autofree char *url = g_strconcat(roles_url, role, NULL);
    return fetch_json_keys(url, headers, keys, error) || drv_prefix(error, "cannot get the instance's role: ");
}

gboolean drv_role_of_instance(DrvKeys *keys, GError **error)
{
    static const MetadataService ec2 = {"http://169.254.169.254", "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                                        "AWS_EC2_METADATA_DISABLED", "meta-data/iam/security-credentials/",
                                        "x-aws-ec2-metadata-token"};

    return ask_instance(&ec2, keys, error);
}

gboolean drv_role_of_ecs_instance(DrvKeys *keys, GError **error)
{
    static const MetadataService ecs = {"http://100.100.100.200", "DROVER_ECS_METADATA_ENDPOINT",
                                        "ALIBABA_CLOUD_ECS_METADATA_DISABLED", "meta-data/ram/security-credentials/",
                                        "x-aliyun-ecs-metadata-token"};

    return ask_instance(&ecs, keys, error);
}
