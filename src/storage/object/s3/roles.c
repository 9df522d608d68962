/* Temporary keys from the role of a pod or a container. */
#include "storage/object/s3/s3.h"

#include "storage/location/url.h"

#define AGENT "^http://(169\\.254\\.170\\.23?|\\[fd00:ec2::23\\])(:\\d+)?(/|$)" /* of ECS and EKS */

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
    g_autofree char *host = drv_aws_host("sts", region), *regional = g_strconcat("https://", host, "/", NULL);
    g_autoptr(GPtrArray) form = drv_pairs_new();

    drv_pairs_add(form, "Action", "AssumeRoleWithWebIdentity");
    drv_pairs_add(form, "Version", "2011-06-15");
    drv_pairs_add(form, "RoleArn", role);
    drv_pairs_add(form, "RoleSessionName", drv_variable("AWS_ROLE_SESSION_NAME") ?: "drover");
    drv_pairs_add(form, "WebIdentityToken", token);
    g_autofree char *body = drv_sigv4_query(form, "=");
    g_autoptr(GPtrArray) headers = drv_pairs_new();
    drv_pairs_add(headers, "content-type", "application/x-www-form-urlencoded");
    const char *url = drv_variable("AWS_ENDPOINT_URL_STS") ?: drv_variable("AWS_ENDPOINT_URL") ?: regional;

    g_autoptr(DrvHttpReply) reply = drv_token_service_send(
        &(DrvHttpRequest){
            .method = "POST", .url = url, .headers = headers, .body = {.data = body, .length = strlen(body)}},
        FALSE, 3, error);
    g_autoptr(DrvXml) xml =
        reply ? drv_xml_parse(reply->body->str, reply->body->len, "AssumeRoleWithWebIdentityResponse", error) : NULL;
    return xml && drv_keys_set_temporary(
                      keys, drv_xml_text(xml->root, "AccessKeyId"), drv_xml_text(xml->root, "SecretAccessKey"),
                      drv_xml_text(xml->root, "SessionToken"), drv_xml_text(xml->root, "Expiration"), error);
}

gboolean drv_s3_keys_from_web_identity(const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    const char *path = drv_variable("AWS_WEB_IDENTITY_TOKEN_FILE"), *role = drv_variable("AWS_ROLE_ARN");

    if (!path || !role)
        return drv_fail(error, DRV_ERROR_NOT_FOUND, "no web identity");
    g_autofree char *token = read_token(path, error);
    return (token && assume_role(bucket->region, role, token, keys, error)) ||
           drv_prefix(error, "cannot assume the role in AWS_ROLE_ARN: ");
}

gboolean drv_s3_keys_from_container(G_GNUC_UNUSED const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    const char *relative = drv_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *token_path = drv_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    g_autofree char *url = relative ? g_strconcat("http://169.254.170.2", relative, NULL)
                                    : g_strdup(drv_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI"));

    if (!url)
        return drv_fail(error, DRV_ERROR_NOT_FOUND, "no container role");
    if (!drv_url_is_safe_for_secrets(url) && !g_regex_match_simple(AGENT, url, G_REGEX_RAW, 0))
        return drv_fail(error, DRV_ERROR_DENIED,
                        "the container's credentials URI must use https, or name this machine or its agent");
    g_autofree char *token =
        token_path ? read_token(token_path, error) : g_strdup(drv_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
    g_autoptr(GPtrArray) headers = drv_pairs_new();
    drv_pairs_add(headers, "authorization", token);
    return ((token || !token_path) && drv_keys_fetch_json(url, headers, keys, error)) ||
           drv_prefix(error, "cannot get the container's role: ");
}
