/* ListObjectsV2 and ListMultipartUploads. */
#include "storage/object/xml_api/xml_api.h"

gint64 drv_xml_api_parse_time(const char *text)
{
    g_autoptr(GDateTime) moment = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    gint64 seconds = moment ? g_date_time_to_unix(moment) : -1;

    if (seconds < 0 || seconds >= G_MAXINT64 / DRV_NS_PER_SECOND)
        return -1;
    return seconds * DRV_NS_PER_SECOND + (gint64)g_date_time_get_microsecond(moment) * 1000;
}

static gint64 parse_number(const char *text)
{
    gint64 number = -1;

    g_ascii_string_to_signed(text ?: "", 10, 0, G_MAXINT64 / 2, &number, NULL);
    return number;
}

/* We ask for URL-encoded keys, since XML cannot hold every byte. NULL if `text` is, or is badly encoded. */
static char *decode(const DrvBucket *bucket, const char *text, gboolean is_encoded)
{
    g_autofree char *copy = g_strdup(text);

    if (!text || !is_encoded)
        return g_steal_pointer(&copy);
    return g_uri_unescape_string(g_strdelimit(copy, DRV_DIALECT(bucket)->encodes_space_as_plus ? "+" : "", ' '), NULL);
}

static gboolean add_entry(DrvListPage *page, const DrvXmlElement *row, const char *key, const char *prefix,
                          GError **error)
{
    gboolean is_prefix = g_str_equal(row->name, "CommonPrefixes");
    gint64 size = parse_number(drv_xml_text(row, "Size"));

    if (!key || !g_str_has_prefix(key, prefix) || (is_prefix ? !g_str_has_suffix(key, "/") : size < 0))
        return drv_fail(error, DRV_ERROR_MALFORMED, "the listing has an entry that is incomplete or from elsewhere");
    g_autofree char *path = g_strconcat("/", key, NULL), *etag = drv_bare_etag(drv_xml_text(row, "ETag"));
    gint64 mtime = drv_xml_api_parse_time(drv_xml_text(row, "LastModified"));
    DrvEntry entry = {.path = path, .name = "", .size = MAX(size, 0), .mtime = MAX(mtime, 0), .version = etag};
    entry.type = is_prefix ? DRV_ENTRY_DIRECTORY : DRV_ENTRY_FILE;
    g_ptr_array_add(page->entries, drv_entry_copy(&entry));
    return TRUE;
}

gboolean drv_xml_api_read_page(const DrvBucket *bucket, const DrvXmlElement *root, const char *prefix,
                               DrvListPage *page, GError **error)
{
    static const char *const kinds[][2] = {{"Contents", "Key"}, {"CommonPrefixes", "Prefix"}};
    gboolean is_encoded = g_strcmp0(drv_xml_text(root, "EncodingType"), "url") == 0;
    const char *truncated = drv_xml_text(root, "IsTruncated") ?: "";
    gboolean more = g_ascii_strcasecmp(truncated, "true") == 0;

    drv_list_page_clear(page);
    page->entries = g_ptr_array_new_with_free_func(g_free);
    if (more)
        page->next = decode(bucket, drv_xml_text(root, "NextContinuationToken"),
                            is_encoded && DRV_DIALECT(bucket)->encodes_page_token);
    if (more ? !page->next || !*page->next : g_ascii_strcasecmp(truncated, "false") != 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the listing does not say where it goes on, or whether it does");
    for (gsize i = 0; i < G_N_ELEMENTS(kinds); i++) {
        for (const DrvXmlElement *row = NULL; (row = drv_xml_next(root, row, kinds[i][0]));) {
            g_autofree char *key = decode(bucket, drv_xml_text(row, kinds[i][1]), is_encoded);
            if (!add_entry(page, row, key, prefix, error))
                return FALSE;
        }
    }
    /* Some stores count no prefixes, so fewer is no fault. */
    return parse_number(drv_xml_text(root, "KeyCount")) <= page->entries->len ||
           drv_fail(error, DRV_ERROR_MALFORMED, "the listing has fewer entries than it announces");
}

typedef struct {
    const char *prefix;
    DrvListPage *page;
} Listing;

static gboolean read_objects(const DrvBucket *bucket, const DrvXmlElement *root, gpointer listing, GError **error)
{
    return drv_xml_api_read_page(bucket, root, ((Listing *)listing)->prefix, ((Listing *)listing)->page, error);
}

gboolean drv_xml_api_list(DrvBucket *bucket, const DrvListQuery *query, DrvListPage *page, GError **error)
{
    g_auto(DrvObjectCall) call = drv_object_call("GET", "");
    const char *prefix = query->prefix;
    guint limit = query->limit ?: DRV_DIALECT(bucket)->page_size;

    g_autofree char *max_keys = limit ? g_strdup_printf("%u", limit) : NULL;
    drv_pairs_add(call.query, "list-type", "2");
    drv_pairs_add(call.query, "encoding-type", "url");
    drv_pairs_add(call.query, "delimiter", query->is_flat ? NULL : "/");
    drv_pairs_add(call.query, "start-after", page->next ? NULL : query->after);
    drv_pairs_add(call.query, "prefix", *prefix ? prefix : NULL);
    drv_pairs_add(call.query, "max-keys", max_keys);
    drv_pairs_add(call.query, "continuation-token", page->next);
    gboolean ok = drv_xml_api_do(bucket, &call, "ListBucketResult", read_objects, &(Listing){prefix, page}, error);
    page->time = call.time;
    return ok;
}

static gboolean read_uploads(const DrvBucket *bucket, const DrvXmlElement *root, gpointer data,
                             G_GNUC_UNUSED GError **error)
{
    DrvUploadPage *page = data;
    gboolean is_encoded = g_strcmp0(drv_xml_text(root, "EncodingType"), "url") == 0; /* a store may ignore our wish */

    drv_upload_page_clear(page);
    page->rows = drv_upload_rows_new();
    page->is_truncated = g_strcmp0(drv_xml_text(root, "IsTruncated"), "true") == 0;
    page->next_key = decode(bucket, drv_xml_text(root, "NextKeyMarker"), is_encoded);
    page->next_id = g_strdup(drv_xml_text(root, "NextUploadIdMarker"));
    for (const DrvXmlElement *row = NULL; (row = drv_xml_next(root, row, "Upload"));) {
        g_autofree char *key = decode(bucket, drv_xml_text(row, "Key"), is_encoded);
        const char *id = drv_xml_text(row, "UploadId");
        gint64 time = drv_xml_api_parse_time(drv_xml_text(row, "Initiated"));
        if (key && id && time > 0)
            g_array_append_vals(
                page->rows, &(DrvUploadRow){.id = g_strdup(id), .path = g_strconcat("/", key, NULL), .time = time}, 1);
    }
    return TRUE;
}

gboolean drv_xml_api_list_uploads(DrvBucket *bucket, const char *prefix, DrvUploadPage *page, GError **error)
{
    g_auto(DrvObjectCall) call = drv_object_call("GET", "");

    drv_pairs_add(call.query, "uploads", "");
    drv_pairs_add(call.query, "encoding-type", "url");
    drv_pairs_add(call.query, "prefix", *prefix ? prefix : NULL);
    drv_pairs_add(call.query, "key-marker", page->is_truncated ? page->next_key : NULL);
    drv_pairs_add(call.query, "upload-id-marker", page->is_truncated ? page->next_id : NULL);
    gboolean ok = drv_xml_api_do(bucket, &call, "ListMultipartUploadsResult", read_uploads, page, error);
    page->time = call.time;
    return ok;
}
