#include "storage/location/url.h"

#include "base/error.h"

void drv_url_clear(DrvUrl *self)
{
    g_clear_pointer(&self->scheme, g_free);
    g_clear_pointer(&self->authority, g_free);
    g_clear_pointer(&self->path, g_free);
}

gboolean drv_url_refuse_user(GError **error)
{
    drv_error_set(error, DRV_ERROR_USAGE, "a URL may not hold a user name or key");
    return drv_hint(error, "use HADOOP_USER_NAME for HDFS, and AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for S3");
}

gboolean drv_url_expect_no_sas(const char *text, GError **error)
{
    static const char pattern[] = "^\\s*((abfs|wasb)s?:/|https://[^/]*\\.core\\.windows\\.net/)[^?]*\\?(.*&)?sig=";

    if (!strstr(text, "sig=") || !g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return TRUE;
    drv_error_set(error, DRV_ERROR_USAGE, "a URL may not hold a SAS");
    return drv_hint(error, "put it in AZURE_STORAGE_SAS_TOKEN or fs.azure.sas.fixed.token");
}

gboolean drv_url_parse(DrvUrl *self, const char *text, GError **error)
{
    const char *start = text + strspn(text, " \t"); /* a pasted URL with a space in front is no local path */
    gsize length = g_ascii_isalpha(*start) ? strspn(start, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-.") : 0;

    *self = (DrvUrl){0};
    if (!*text)
        return drv_fail(error, DRV_ERROR_USAGE, "a path is empty");
    if (length == 0 || !g_str_has_prefix(start + length, ":/")) {
        *self = (DrvUrl){.authority = g_strdup(""), .path = g_strdup(text)};
        return TRUE;
    }
    const char *authority = start + length + 1 + (start[length + 2] == '/' ? 2 : 0);
    gsize authority_length = strcspn(authority, "/");
    /* A secret key may hold a slash, so the @ of "key:secret@host" can come after what looks like the authority. */
    const char *colon = *authority == '[' ? NULL : memchr(authority, ':', authority_length);
    gboolean has_port = colon && colon + 1 + strspn(colon + 1, G_CSET_DIGITS) == authority + authority_length;
    const char *at = memrchr(authority, '@', authority_length);
    gboolean has_secret =
        at ? memchr(authority, ':', at - authority) != NULL : colon && !has_port && strchr(colon, '@');
    if (has_secret)
        return drv_url_refuse_user(error);
    if (!drv_url_expect_no_sas(text, error))
        return FALSE;
    self->scheme = g_ascii_strdown(start, (gssize)length);
    self->authority = g_strndup(authority, authority_length);
    self->path = g_strdup(authority + authority_length);
    return TRUE;
}

#define SCHEMES "(s3[an]?|oss|s?webhdfs|hdfs|viewfs|file|gs|abfss?|wasbs?|https?)"

char *drv_url_correct(const char *path)
{
    static const struct {
        const char *pattern, *replacement;
    } slips[] = {
        {"^\\s*file(?:[:;]|[.,]?//)[:;/\\\\]*", "file:///"},
        {"^[\\s\"']*" SCHEMES "(?:\\s*[:;]|[.,]?//|/:)[:;/\\\\]*", "\\1://"},
        {"^(?![./])[^/]*://", "hdfs://"},                   /* the scheme is missing, or is none */
        {"^//(?=[^/]+:\\d{3,5}(?:/|$))", "hdfs://"},        /* Hadoop's own short form */
        {"^(?=[^/]*:(?!\\d\\d(?!\\d)))(?!\\.)", "hdfs://"}, /* a colon in the first step, but not in a time of day */
    };

    if (!strpbrk(path, ":;") && !strstr(path, "//"))
        return NULL;
    for (gsize i = 0; i < G_N_ELEMENTS(slips); i++) {
        g_autoptr(GRegex) regex = g_regex_new(slips[i].pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
        if (g_regex_match(regex, path, 0, NULL))
            return g_regex_replace(regex, path, -1, 0, slips[i].replacement, 0, NULL);
    }
    return NULL;
}

char *drv_url_split_host(const char *authority, guint16 *port, GError **error)
{
    g_autofree char *url = g_strconcat("x://", authority, NULL);
    g_autofree char *host = NULL;
    int number = -1;

    if (strchr(authority, '@')) { /* what stands before it is not repeated */
        drv_url_refuse_user(error);
        return NULL;
    }
    if (strpbrk(authority, " /?#%") || !g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, &number, NULL) ||
        !*host || number == 0)
        return drv_fail_null(error, DRV_ERROR_USAGE, "\"%s\" is not a host, or a host and a port from 1 to 65535",
                             authority);
    if (number > 0)
        *port = number;
    return g_steal_pointer(&host);
}

gboolean drv_url_is_safe_for_secrets(const char *url)
{
    return g_regex_match_simple("^(https://|http://(127(\\.\\d+){3}|localhost|\\[::1\\])(:\\d+)?(/|$))", url,
                                G_REGEX_CASELESS | G_REGEX_RAW, 0);
}
