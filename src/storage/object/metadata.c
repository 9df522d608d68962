#include "storage/object/metadata.h"

#include "storage/metadata.h"

#define OSS_USER_PREFIX "x-oss-meta-"
#define OWN_PREFIX "drover-"
#define STAMP OWN_PREFIX "source"
#define DEFAULT_TYPE "application/octet-stream"

/* The name under which a header travels, or NULL if it does not. */
static char *travelling_name(const char *header, const char *value)
{
    static const char *const standard[] = {"cache-control",
                                           "content-disposition",
                                           "content-encoding",
                                           "content-language",
                                           "content-type",
                                           "expires",
                                           NULL};

    if (g_str_has_prefix(header, DRV_METADATA_USER_PREFIX) || g_str_has_prefix(header, OSS_USER_PREFIX)) {
        const char *name = header + strlen(DRV_METADATA_USER_PREFIX);
        return g_str_has_prefix(name, OWN_PREFIX) ? NULL : g_strconcat(DRV_METADATA_USER_PREFIX, name, NULL);
    }
    if (!*value || g_str_equal(value, "aws-chunked")) /* which tells how it was sent, and not what it is */
        return NULL;
    return g_strv_contains(standard, header) ? g_strdup(header) : NULL;
}

char *drv_s3_metadata_of(const DrvHttpReply *reply)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < reply->headers->len; i += 2) {
        const char *value = reply->headers->pdata[i + 1];
        g_autofree char *name = travelling_name(reply->headers->pdata[i], value);
        if (name)
            drv_xattrs_append(text, name, value, strlen(value));
    }
    return g_string_free(text, FALSE);
}

static gboolean has_header(const GPtrArray *headers, const char *name)
{
    for (guint i = 0; i < headers->len; i += 2) {
        if (g_str_equal(headers->pdata[i], name))
            return TRUE;
    }
    return FALSE;
}

static gboolean add_header(const char *name, GBytes *value, gpointer headers, G_GNUC_UNUSED GError **error)
{
    g_autofree char *text = g_strndup(g_bytes_get_data(value, NULL) ?: "", g_bytes_get_size(value));
    g_autofree char *allowed = travelling_name(name, text); /* the text may come from a journal */

    if (allowed && !has_header(headers, allowed))
        drv_pairs_add(headers, allowed, text);
    return TRUE;
}

void drv_s3_add_metadata(DrvS3Call *call, const DrvWriteSpec *spec)
{
    if (spec->metadata)
        drv_xattrs_each(spec->metadata, add_header, call->headers, NULL);
    if (!has_header(call->headers, "content-type"))
        drv_pairs_add(call->headers, "content-type", DEFAULT_TYPE);
    if (*spec->source_stamp)
        drv_pairs_add(call->headers, DRV_METADATA_USER_PREFIX STAMP, spec->source_stamp);
}

char *drv_s3_metadata(DrvStorage *storage, const DrvEntry *entry, GError **error)
{
    g_autoptr(DrvHttpReply) reply = drv_s3_head((DrvS3 *)storage, entry, 0, error);

    return reply ? drv_s3_metadata_of(reply) : NULL;
}

char *drv_s3_source_stamp(DrvStorage *storage, const DrvEntry *entry)
{
    g_autoptr(DrvHttpReply) reply = drv_s3_head((DrvS3 *)storage, entry, 0, NULL);

    if (!reply)
        return NULL;
    return g_strdup(drv_http_header(reply, DRV_METADATA_USER_PREFIX STAMP)
                        ?: drv_http_header(reply, OSS_USER_PREFIX STAMP));
}
