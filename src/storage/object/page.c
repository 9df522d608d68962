#include "storage/object/page.h"

#include "base/error.h"
#include "base/xml.h"

typedef struct {
    char *key, *etag;
    gint64 size, mtime; /* -1 until seen */
    gboolean is_prefix;
} Row;

typedef struct {
    GArray *rows;
    Row row;
    gint64 key_count; /* -1 if not given */
    char *truncated, *next;
    gboolean is_encoded, is_oss;
} Scan;

gint64 drv_s3_parse_time(const char *text)
{
    g_autoptr(GDateTime) moment = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    gint64 seconds = moment ? g_date_time_to_unix(moment) : -1;

    if (seconds < 0 || seconds >= G_MAXINT64 / DRV_NS_PER_SECOND)
        return -1;
    return seconds * DRV_NS_PER_SECOND + (gint64)g_date_time_get_microsecond(moment) * 1000;
}

char *drv_s3_bare_etag(const char *etag)
{
    etag = etag ?: "";
    etag += *etag == '"';
    return g_strndup(etag, strcspn(etag, "\""));
}

char *drv_s3_decode_key(const char *text, gboolean is_oss)
{
    g_autofree char *spaced = g_strdelimit(g_strdup(text), is_oss ? "" : "+", ' ');

    return g_uri_unescape_string(spaced, NULL);
}

static gint64 parse_number(const char *text)
{
    gint64 number = -1;

    g_ascii_string_to_signed(text, 10, 0, G_MAXINT64 / 2, &number, NULL);
    return number;
}

static void replace(char **field, char *text)
{
    g_free(*field);
    *field = text;
}

static void row_clear(gpointer data)
{
    g_free(((Row *)data)->key);
    g_free(((Row *)data)->etag);
}

static void on_row_field(Row *row, const char *name, const char *text)
{
    if (g_str_equal(name, "Key") || g_str_equal(name, "Prefix"))
        replace(&row->key, g_strdup(text));
    else if (g_str_equal(name, "ETag"))
        replace(&row->etag, drv_s3_bare_etag(text));
    else if (g_str_equal(name, "Size"))
        row->size = parse_number(text);
    else if (g_str_equal(name, "LastModified"))
        row->mtime = drv_s3_parse_time(text);
}

static void on_element(const char *parent, const char *name, const char *text, gpointer data)
{
    Scan *self = data;

    if (g_str_equal(parent, "Contents") || g_str_equal(parent, "CommonPrefixes")) {
        on_row_field(&self->row, name, text);
    } else if (g_str_equal(name, "Contents") || g_str_equal(name, "CommonPrefixes")) {
        self->row.is_prefix = g_str_equal(name, "CommonPrefixes");
        g_array_append_val(self->rows, self->row);
        self->row = (Row){.size = -1, .mtime = -1};
    } else if (g_str_equal(name, "IsTruncated")) {
        replace(&self->truncated, g_ascii_strdown(text, -1));
    } else if (g_str_equal(name, "NextContinuationToken")) {
        replace(&self->next, g_strdup(text));
    } else if (g_str_equal(name, "KeyCount")) {
        self->key_count = parse_number(text);
    } else if (g_str_equal(name, "EncodingType")) {
        self->is_encoded = g_str_equal(text, "url");
    }
}

static gboolean add_entry(DrvPage *page, const Row *row, const Scan *scan, const char *prefix, GError **error)
{
    g_autofree char *key =
        row->key && scan->is_encoded ? drv_s3_decode_key(row->key, scan->is_oss) : g_strdup(row->key);

    if (!key || !g_str_has_prefix(key, prefix) || (row->is_prefix ? !g_str_has_suffix(key, "/") : row->size < 0))
        return drv_fail(error, DRV_ERROR_MALFORMED, "the listing has an entry that is incomplete or from elsewhere");
    g_autofree char *path = g_strconcat("/", key, NULL);
    DrvEntry entry = {
        .path = path, .name = "", .size = MAX(row->size, 0), .mtime = MAX(row->mtime, 0), .version = row->etag};
    entry.type = row->is_prefix ? DRV_ENTRY_DIRECTORY : DRV_ENTRY_FILE;
    g_ptr_array_add(page->entries, drv_entry_copy(&entry));
    return TRUE;
}

static gboolean take_page(DrvPage *page, Scan *scan, const char *prefix, GError **error)
{
    gboolean more = g_strcmp0(scan->truncated, "true") == 0;

    if (scan->next && scan->is_oss && scan->is_encoded)
        replace(&scan->next, drv_s3_decode_key(scan->next, TRUE));
    if (more ? !scan->next || !*scan->next : g_strcmp0(scan->truncated, "false") != 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the listing does not say where it goes on, or whether it does");
    if (scan->key_count > scan->rows->len) /* some stores count no prefixes, so fewer is no fault */
        return drv_fail(error, DRV_ERROR_MALFORMED, "the listing has fewer entries than it announces");
    for (guint i = 0; i < scan->rows->len; i++) {
        if (!add_entry(page, &g_array_index(scan->rows, Row, i), scan, prefix, error))
            return FALSE;
    }
    page->next = more ? g_steal_pointer(&scan->next) : NULL;
    return TRUE;
}

gboolean drv_page_parse(DrvPage *self, const char *xml, gsize length, const char *prefix, gboolean is_oss,
                        GError **error)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(Row));
    Scan scan = {.rows = rows, .row = {.size = -1, .mtime = -1}, .key_count = -1, .is_oss = is_oss};

    drv_page_clear(self);
    self->entries = g_ptr_array_new_with_free_func(g_free);
    g_array_set_clear_func(rows, row_clear);
    gboolean ok = drv_xml_scan(xml, length, "ListBucketResult", on_element, &scan, error) &&
                  take_page(self, &scan, prefix, error);
    row_clear(&scan.row);
    g_free(scan.truncated);
    g_free(scan.next);
    return ok;
}

void drv_page_clear(DrvPage *self)
{
    g_clear_pointer(&self->entries, g_ptr_array_unref);
    g_clear_pointer(&self->next, g_free);
}
