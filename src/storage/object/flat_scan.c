#include "storage/object/flat_scan.h"

#include "base/text.h"
#include "storage/object/request.h"

/* A directory that the latest key lies in. */
typedef struct {
    char *prefix;
    GByteArray *children; /* NULL unless they are being collected */
    guint64 keys_before;
} Directory;

/* In `children`, its name and its ETag follow. */
typedef struct {
    guint64 size, type;
    gint64 mtime;
    guint32 has_crc, crc;
} Child;

struct DrvFlatScan {
    DrvBucket *bucket;
    char *root, *after, *latest;
    DrvListPage page;
    GPtrArray *open; /* of Directory, from the root down */
    guint64 keys;
};

static void directory_free(gpointer data)
{
    Directory *self = data;

    g_clear_pointer(&self->children, g_byte_array_unref);
    g_free(self->prefix);
    g_free(self);
}

/* Takes `prefix`. */
static Directory *open_directory(DrvFlatScan *self, char *prefix)
{
    gboolean began_earlier = self->after && g_str_has_prefix(self->after, prefix);
    Directory *directory = DRV_NEW(Directory, prefix, began_earlier ? NULL : g_byte_array_new(), self->keys);

    g_ptr_array_add(self->open, directory);
    return directory;
}

DrvFlatScan *drv_flat_scan_new(DrvBucket *bucket, const char *root, const char *after)
{
    DrvFlatScan *self = DRV_NEW(DrvFlatScan, bucket, g_strdup(root), g_strdup(after), g_strdup(after ?: ""),
                                .open = g_ptr_array_new_with_free_func(directory_free));

    open_directory(self, g_strdup(root));
    return self;
}

void drv_flat_scan_free(DrvFlatScan *self)
{
    drv_list_page_clear(&self->page);
    g_ptr_array_unref(self->open);
    g_free(self->root);
    g_free(self->after);
    g_free(self->latest);
    g_free(self);
}

gboolean drv_flat_scan_fetch(DrvFlatScan *self, GError **error)
{
    const DrvListQuery query = {self->root, .is_flat = TRUE, .after = self->after};
    const char *before = self->latest;

    if (!drv_bucket_check_key(self->bucket, self->after ?: self->root, error))
        return FALSE;
    if (!self->bucket->provider->api->list(self->bucket, &query, &self->page, error))
        return FALSE;
    for (guint i = 0; i < self->page.entries->len; i++) {
        const DrvEntry *entry = self->page.entries->pdata[i];
        if (entry->type != DRV_ENTRY_FILE || strcmp(before, drv_object_key(entry->path)) >= 0)
            return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the store does not list its keys in order");
        before = drv_object_key(entry->path);
    }
    char *latest = g_strdup(before);
    g_free(self->latest);
    self->latest = latest;
    return TRUE;
}

static void add_child(Directory *self, const char *key, Child child, const char *etag)
{
    if (!self->children)
        return;
    g_byte_array_append(self->children, (const guint8 *)&child, sizeof child);
    drv_bytes_append_text(self->children, key + strlen(self->prefix));
    drv_bytes_append_text(self->children, etag);
}

static Directory *innermost(const DrvFlatScan *self)
{
    return self->open->pdata[self->open->len - 1];
}

/* Closes those that `key` does not lie in; or with NULL, all. */
static gboolean close_directories(DrvFlatScan *self, const char *key, DrvScannedVisit visit, gpointer data,
                                  GError **error)
{
    while (self->open->len > 0 && !(key && g_str_has_prefix(key, innermost(self)->prefix))) {
        const Directory *ended = innermost(self);
        if (ended->children && !visit(ended->prefix, ended->children, data, error))
            return FALSE;
        g_ptr_array_remove_index(self->open, self->open->len - 1);
    }
    return TRUE;
}

static void add_key(DrvFlatScan *self, const DrvEntry *entry)
{
    const char *key = drv_object_key(entry->path);
    Directory *parent = innermost(self);

    for (const char *slash = strchr(key + strlen(parent->prefix), '/'); slash; slash = strchr(slash + 1, '/')) {
        char *prefix = g_strndup(key, slash + 1 - key);
        add_child(parent, prefix, (Child){.type = DRV_ENTRY_DIRECTORY}, "");
        parent = open_directory(self, prefix);
    }
    add_child(parent, key, (Child){entry->size, DRV_ENTRY_FILE, entry->mtime, entry->has_listed_crc, entry->listed_crc},
              entry->version);
    self->keys++;
}

gboolean drv_flat_scan_cut(DrvFlatScan *self, DrvScannedVisit visit, gpointer data, GError **error)
{
    g_autoptr(GPtrArray) entries = g_steal_pointer(&self->page.entries);

    for (guint i = 0; i < entries->len; i++) {
        const DrvEntry *entry = entries->pdata[i];
        if (!close_directories(self, drv_object_key(entry->path), visit, data, error))
            return FALSE;
        add_key(self, entry);
    }
    if (!self->page.next)
        return close_directories(self, NULL, visit, data, error);

    /* Giving up on these bounds the memory. */
    for (guint i = 0; i < self->open->len; i++) {
        Directory *directory = self->open->pdata[i];
        if (!directory->children || self->keys - directory->keys_before < entries->len)
            continue;
        g_clear_pointer(&directory->children, g_byte_array_unref);
        if (!visit(directory->prefix, NULL, data, error))
            return FALSE;
    }
    return TRUE;
}

const char *drv_flat_scan_position(const DrvFlatScan *self)
{
    return self->page.next ? self->latest : NULL;
}

DrvListPage drv_flat_scan_unpack(const char *prefix, GBytes *children)
{
    DrvListPage page = {.entries = g_ptr_array_new_with_free_func(g_free), .time = -1};
    gsize length = 0;
    const char *bytes = g_bytes_get_data(children, &length);

    for (gsize at = 0; at < length;) {
        Child child;
        memcpy(&child, bytes + at, sizeof child);
        const char *name = bytes + at + sizeof child, *etag = strchr(name, 0) + 1;
        g_autofree char *path = g_strconcat("/", prefix, name, NULL);
        const DrvEntry entry = {path,
                                "",
                                (DrvEntryType)child.type,
                                child.size,
                                child.mtime,
                                .version = etag,
                                .has_listed_crc = child.has_crc != 0,
                                .listed_crc = child.crc};
        g_ptr_array_add(page.entries, drv_entry_copy(&entry));
        at = strchr(etag, 0) + 1 - bytes;
    }
    return page;
}
