/* List Blobs. A directory may come as a common prefix, as an empty blob that is noted as a folder, or as both. */
#include "storage/object/azure/azure.h"

#include "base/xml.h"

#define PAGE_SIZE 1000 /* with all the metadata that it may have, a larger one could outgrow a reply */

/* A name that XML cannot hold is percent-encoded. */
static char *name_of(const DrvXmlElement *row)
{
    const DrvXmlElement *name = drv_xml_next(row, NULL, "Name");

    if (!name)
        return NULL;
    return g_strcmp0(name->attribute, "Encoded=true") == 0 ? g_uri_unescape_string(name->text, NULL)
                                                           : g_strdup(name->text);
}

static const char *property(const DrvXmlElement *row, const char *name)
{
    const DrvXmlElement *properties = drv_xml_next(row, NULL, "Properties");

    return properties ? drv_xml_text(properties, name) : NULL;
}

static gboolean is_noted_as_folder(const DrvXmlElement *row)
{
    const DrvXmlElement *metadata = drv_xml_next(row, NULL, "Metadata");

    for (guint i = 1; metadata && i <= metadata->inside; i++) {
        if (g_ascii_strcasecmp(metadata[i].name, DRV_AZURE_DIRECTORY_NOTE) == 0)
            return g_ascii_strcasecmp(metadata[i].text, "true") == 0;
    }
    return FALSE;
}

typedef struct {
    const char *prefix;
    DrvListPage *page;
    GHashTable *directories; /* the paths of the page's common prefixes, which its entries hold */
    char *last;              /* the path of its last blob */
} Reading;

static void reading_clear(Reading *self)
{
    g_hash_table_unref(self->directories);
    g_free(self->last);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static gboolean refuse_entry(GError **error)
{
    return drv_fail(error, DRV_ERROR_MALFORMED, "the listing has an entry that is incomplete or from elsewhere");
}

static DrvEntry *add(Reading *self, const DrvEntry *entry)
{
    DrvEntry *copy = drv_entry_copy(entry);

    g_ptr_array_add(self->page->entries, copy);
    return copy;
}

/* Only a hierarchical namespace gives a prefix properties. */
static gboolean add_prefix(Reading *self, const DrvXmlElement *row, GError **error)
{
    g_autofree char *key = name_of(row), *etag = drv_bare_etag(property(row, "Etag"));

    if (!key || !g_str_has_prefix(key, self->prefix) || !g_str_has_suffix(key, "/"))
        return refuse_entry(error);
    g_autofree char *path = g_strconcat("/", key, NULL);
    g_hash_table_add(self->directories,
                     (char *)add(self, &(DrvEntry){path, "", DRV_ENTRY_DIRECTORY, .version = etag})->path);
    return TRUE;
}

static void add_marker(Reading *self, const char *path)
{
    g_autofree char *as_prefix = g_strconcat(path, "/", NULL);
    gboolean may_follow = self->page->next && strcmp(self->last, as_prefix) < 0;

    if (!g_hash_table_contains(self->directories, as_prefix))
        add(self, &(DrvEntry){may_follow ? path : as_prefix, "", DRV_ENTRY_DIRECTORY, .version = ""});
}

static gboolean add_blob(Reading *self, const DrvXmlElement *row, GError **error)
{
    g_autofree char *key = name_of(row), *etag = drv_bare_etag(property(row, "Etag"));
    gint64 seconds = drv_http_parse_date(property(row, "Last-Modified"));
    DrvEntry entry = {.name = "", .mtime = CLAMP(seconds, 0, G_MAXUINT32) * DRV_NS_PER_SECOND, .version = etag};

    if (!key || !g_str_has_prefix(key, self->prefix))
        return refuse_entry(error);
    if (!g_ascii_string_to_unsigned(property(row, "Content-Length") ?: "", 10, 0, G_MAXINT64 / 2, &entry.size, NULL))
        return refuse_entry(error);
    g_autofree char *path = g_strconcat("/", key, NULL);
    entry.path = path;
    if (entry.size == 0 && is_noted_as_folder(row) && !g_str_has_suffix(key, "/"))
        add_marker(self, path);
    else
        add(self, &entry);
    return TRUE;
}

static char *last_path(const DrvXmlElement *blobs)
{
    const DrvXmlElement *last = NULL;

    for (const DrvXmlElement *row = NULL; (row = drv_xml_next(blobs, row, "Blob"));)
        last = row;
    g_autofree char *key = last ? name_of(last) : NULL;
    return g_strconcat("/", key, NULL);
}

gboolean drv_azure_read_page(const GString *body, const char *prefix, DrvListPage *page, GError **error)
{
    g_autoptr(DrvXml) xml = drv_xml_parse(body->str, body->len, "EnumerationResults", error);

    if (!xml)
        return FALSE;
    const DrvXmlElement *blobs = drv_xml_next(xml->root, NULL, "Blobs"),
                        *next = drv_xml_next(xml->root, NULL, "NextMarker");
    if (!blobs || !next)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the listing lacks its blobs, or does not say whether it goes on");
    drv_list_page_clear(page);
    page->entries = g_ptr_array_new_with_free_func(g_free);
    page->next = *next->text ? g_strdup(next->text) : NULL;

    g_auto(Reading) self = {prefix, page, g_hash_table_new(g_str_hash, g_str_equal), last_path(blobs)};
    for (const DrvXmlElement *row = NULL; (row = drv_xml_next(blobs, row, "BlobPrefix"));) {
        if (!add_prefix(&self, row, error))
            return FALSE;
    }
    for (const DrvXmlElement *row = NULL; (row = drv_xml_next(blobs, row, "Blob"));) {
        if (!add_blob(&self, row, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_listing(const DrvHttpReply *reply, gpointer data, GError **error)
{
    const Reading *self = data;

    return drv_azure_read_page(reply->body, self->prefix, self->page, error);
}

gboolean drv_azure_list(DrvBucket *bucket, const DrvListQuery *query, DrvListPage *page, GError **error)
{
    g_auto(DrvObjectCall) call = drv_object_call("GET", "");
    g_autofree char *limit = g_strdup_printf("%u", query->limit ?: PAGE_SIZE);

    call.parse = read_listing;
    call.data = &(Reading){.prefix = query->prefix, .page = page};
    drv_pairs_add(call.query, "restype", "container");
    drv_pairs_add(call.query, "comp", "list");
    drv_pairs_add(call.query, "delimiter", "/");
    drv_pairs_add(call.query, "include", "metadata");
    drv_pairs_add(call.query, "prefix", *query->prefix ? query->prefix : NULL);
    drv_pairs_add(call.query, "maxresults", limit);
    drv_pairs_add(call.query, "marker", page->next);
    gboolean ok = drv_bucket_do(bucket, &call, error);
    page->time = call.time;
    return ok;
}
