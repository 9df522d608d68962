/* Temporary keys from STS, and from the agent of a container. */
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

static char *role_form(const DrvAwsRole *role, const char *action, const char *web_token)
{
    g_autoptr(GPtrArray) form = drv_pairs_new();

    drv_pairs_add(form, "Action", action);
    drv_pairs_add(form, "Version", "2011-06-15");
    drv_pairs_add(form, "RoleArn", role->arn);
    drv_pairs_add(form, "RoleSessionName", role->session_name ?: "drover");
    drv_pairs_add(form, "DurationSeconds", role->seconds);
    drv_pairs_add(form, "Policy", role->policy);
    drv_pairs_add(form, web_token ? "WebIdentityToken" : "ExternalId", web_token ?: role->external_id);
    return drv_sigv4_query(form, "=");
}

/* Unlike S3, STS wants the body signed. */
static gboolean sign(const char *url, const char *body, const DrvSigner *signer, GPtrArray *headers, GError **error)
{
    static const DrvSigV4 sts = {"AWS4-HMAC-SHA256", "AWS4", "sts", "aws4_request", "x-amz-", "host", TRUE};
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, body, -1);
    g_auto(DrvUrl) parts = {0};

    if (!drv_url_parse(&parts, url, error))
        return FALSE;
    drv_sigv4_sign(&sts, &(DrvSignedRequest){"POST", parts.authority, *parts.path ? parts.path : "/", "", hash}, signer,
                   headers);
    return TRUE;
}

static gboolean ask_sts(const DrvBucket *bucket, const DrvAwsRole *role, const DrvKeys *base, const char *web_token,
                        DrvKeys *keys, GError **error)
{
    const char *region = role->region ?: bucket->region, *action = base ? "AssumeRole" : "AssumeRoleWithWebIdentity";
    g_autofree char *regional = drv_aws_host("sts", region);
    const char *endpoint = role->endpoint ?: drv_bucket_option(bucket, "sts") ?: regional;
    g_autofree char *url = g_strconcat(strstr(endpoint, "://") ? "" : "https://", endpoint, NULL);
    g_autofree char *body = role_form(role, action, web_token), *root = g_strconcat(action, "Response", NULL);
    g_autoptr(GPtrArray) headers = drv_pairs_new();

    if (!drv_is_region(region))
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a region", region);
    if (g_str_has_prefix(url, "https://sts.amazonaws.com")) /* the global endpoint */
        region = "us-east-1";
    drv_pairs_add(headers, "content-type", "application/x-www-form-urlencoded");
    if (base && !sign(url, body, &(DrvSigner){*base, region, g_get_real_time() / G_USEC_PER_SEC + bucket->clock_offset},
                      headers, error))
        return FALSE;
    const DrvHttpRequest request = {
        .method = "POST", .url = url, .headers = headers, .body = {.data = body, .length = strlen(body)}};
    g_autoptr(DrvHttpReply) reply = drv_token_service_send(&request, FALSE, 3, error);
    g_autoptr(DrvXml) xml = reply ? drv_xml_parse(reply->body->str, reply->body->len, root, error) : NULL;
    return xml && drv_keys_set_temporary(
                      keys, drv_xml_text(xml->root, "AccessKeyId"), drv_xml_text(xml->root, "SecretAccessKey"),
                      drv_xml_text(xml->root, "SessionToken"), drv_xml_text(xml->root, "Expiration"), error);
}

gboolean drv_aws_assume_role(const DrvBucket *bucket, const DrvAwsRole *role, const DrvKeys *base,
                             const char *token_file, DrvKeys *keys, GError **error)
{
    g_autofree char *web_token = base ? NULL : read_token(token_file, error);

    if ((base || web_token) && ask_sts(bucket, role, base, web_token, keys, error))
        return TRUE;
    return drv_prefix(error, "cannot assume the role %s: ", role->arn);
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
