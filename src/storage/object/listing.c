/* Directories as object stores have them: a prefix that some key starts with. */
#include "storage/object/request.h"

#include "base/path.h"
#include "storage/metadata.h"

#define MAX_EMPTY_PAGES 100000 /* a bucket full of delete markers gives many; a broken store gives them for ever */

typedef struct {
    DrvBucket *bucket;
    const char *prefix;
    guint page_size; /* 0: the most */
    DrvListPage page;
    guint pages, empty_pages;
    char *earlier_token; /* a token from before, kept at doubling distances, which a cycle must meet again */
} Pager;

void drv_list_page_clear(DrvListPage *self)
{
    g_clear_pointer(&self->entries, g_ptr_array_unref);
    g_clear_pointer(&self->next, g_free);
}

static void pager_clear(Pager *self)
{
    drv_list_page_clear(&self->page);
    g_free(self->earlier_token);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pager, pager_clear)

static gboolean next_page(Pager *self, GError **error)
{
    const DrvObjectProvider *provider = self->bucket->provider;

    if (!g_utf8_validate(self->prefix, -1, NULL))
        return drv_fail(error, DRV_ERROR_FAILED, "%s takes only names in UTF-8", provider->name);
    if (!provider->api->list(self->bucket, self->prefix, self->page_size, &self->page, error)) {
        if (error && drv_error_is(*error, DRV_ERROR_NOT_FOUND)) /* only an empty listing proves absence */
            drv_error_recode(error, DRV_ERROR_FAILED);
        return FALSE;
    }
    self->empty_pages = self->page.entries->len > 0 ? 0 : self->empty_pages + 1;
    if (self->empty_pages > MAX_EMPTY_PAGES ||
        (self->page.next && g_strcmp0(self->page.next, self->earlier_token) == 0))
        return drv_fail(error, DRV_ERROR_MALFORMED, "the listing does not advance");
    self->pages++;
    if ((self->pages & (self->pages - 1)) == 0) {
        g_free(self->earlier_token);
        self->earlier_token = g_strdup(self->page.next);
    }
    return TRUE;
}

static gboolean visit_key(const DrvEntry *listed, gsize prefix_length, DrvListVisit visit, gpointer data,
                          GError **error)
{
    g_autofree char *path = g_strdup(listed->path);
    DrvEntry entry = *listed;
    char *name = path + 1 + prefix_length;

    entry.path = path;
    entry.name = name;
    entry.problem = NULL;
    if (!*name && entry.size == 0)
        return TRUE; /* the directory's own marker */
    if (!*name) {
        entry.problem = "it is an object with contents whose key ends in a slash";
    } else if (g_str_has_suffix(name, "/")) {
        name[strlen(name) - 1] = 0;
        entry.type = DRV_ENTRY_DIRECTORY;
    }
    return visit(&entry, data, error);
}

gboolean drv_bucket_list(DrvStorage *storage, const char *path, G_GNUC_UNUSED DrvListMode mode, DrvListVisit visit,
                         gpointer data, GError **error)
{
    g_autofree char *prefix = drv_object_prefix(path);
    g_auto(Pager) pager = {.bucket = (DrvBucket *)storage, .prefix = prefix};
    gboolean exists = !*prefix;

    do {
        if (!next_page(&pager, error))
            return FALSE;
        for (guint i = 0; i < pager.page.entries->len; i++) {
            exists = TRUE;
            if (!visit_key(pager.page.entries->pdata[i], strlen(prefix), visit, data, error))
                return FALSE;
        }
    } while (pager.page.next);
    return exists || drv_fail(error, DRV_ERROR_NOT_FOUND, "No such file or directory");
}

/* The first entry under `prefix`. NULL without an error: there is none. */
static DrvEntry *first_entry(DrvBucket *self, const char *prefix, GError **error)
{
    g_auto(Pager) pager = {.bucket = self, .prefix = prefix, .page_size = 2};

    while (next_page(&pager, error)) {
        if (pager.page.entries->len > 0)
            return drv_entry_copy(pager.page.entries->pdata[0]);
        if (!pager.page.next)
            break;
    }
    return NULL;
}

static DrvEntry *stat_object(DrvBucket *self, const char *path, GError **error)
{
    DrvEntry entry = {.path = path, .name = drv_path_name(path), .version = ""};
    g_autoptr(DrvHttpReply) reply = drv_bucket_head(self, &entry, 0, error);

    if (!reply)
        return NULL;
    if (!g_ascii_string_to_unsigned(drv_http_header(reply, "content-length") ?: "", 10, 0, G_MAXINT64 / 2, &entry.size,
                                    NULL)) {
        drv_error_set(error, DRV_ERROR_MALFORMED, "the store gave no length for the object");
        return NULL;
    }
    g_autofree char *etag = drv_bare_etag(drv_http_header(reply, "etag"));
    gint64 seconds = drv_http_date(reply, "last-modified");
    g_autofree char *metadata = drv_object_metadata_of(self, reply);
    entry.flags = drv_metadata_has_client_key(metadata) ? DRV_HAS_CLIENT_KEY : 0;
    entry.version = etag;
    entry.mtime = CLAMP(seconds, 0, G_MAXUINT32) * DRV_NS_PER_SECOND;

    /* A listing may give the time more exactly, and the two must agree for a file to be skipped. */
    g_autoptr(DrvEntry) listed = first_entry(self, drv_object_key(path), NULL);
    if (listed && g_str_equal(listed->path, path) && g_str_equal(listed->version, etag))
        entry.mtime = listed->mtime;
    return drv_entry_copy(&entry);
}

/* Where a key and a prefix share a name, the prefix wins: some tools mark a directory with such a key. */
DrvEntry *drv_bucket_stat(DrvStorage *storage, const char *path, GError **error)
{
    g_autofree char *prefix = drv_object_prefix(path);
    g_autoptr(GError) unlisted = NULL;
    g_autoptr(DrvEntry) child = first_entry((DrvBucket *)storage, prefix, &unlisted);

    if (child || (!*prefix && !unlisted))
        return drv_entry_copy(&(DrvEntry){.path = path, .name = drv_path_name(path), .type = DRV_ENTRY_DIRECTORY});
    if (!unlisted)
        return stat_object((DrvBucket *)storage, path, error);
    DrvEntry *object =
        *prefix && drv_error_is(unlisted, DRV_ERROR_DENIED) ? stat_object((DrvBucket *)storage, path, NULL) : NULL;
    if (object && object->size > 0) /* the keys may allow reading this object and no listing */
        return object;
    g_free(object);
    g_propagate_error(error, g_steal_pointer(&unlisted));
    return NULL;
}

gboolean drv_bucket_is_stale_prefix(DrvStorage *storage, const char *path)
{
    g_autofree char *prefix = drv_object_prefix(path);
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) child = first_entry((DrvBucket *)storage, prefix, &error);
    g_auto(Pager) around = {.bucket = (DrvBucket *)storage, .prefix = drv_object_key(path)};

    if (child || error || !next_page(&around, NULL))
        return FALSE;
    for (guint i = 0; i < around.page.entries->len; i++) {
        const DrvEntry *listed = around.page.entries->pdata[i];
        if (g_str_equal(drv_object_key(listed->path), prefix))
            return TRUE;
    }
    return FALSE;
}
