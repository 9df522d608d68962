#include "hbase/files/file.h"

#include "base/context.h"
#include "base/path.h"
#include "checksum/digest.h"
#include "hbase/client/background.h"

#define SHA256_DIGITS 64
#define MAX_RANGES 16

static void file_free(gpointer data)
{
    DrvFile *file = data;

    g_free(file->name);
    g_free(file->sha256);
    json_decref(file->pending);
    g_bytes_unref(file->first);
    g_bytes_unref(file->last);
    g_free(file);
}

GPtrArray *drv_files_new(void)
{
    return g_ptr_array_new_with_free_func(file_free);
}

DrvFile *drv_files_add(GPtrArray *files, const char *name, guint64 size)
{
    DrvFile *file = DRV_NEW(DrvFile, .name = g_strdup(name), .size = size);

    g_ptr_array_add(files, file);
    return file;
}

guint64 drv_files_size(const GPtrArray *files)
{
    guint64 size = 0;

    for (guint i = 0; i < files->len; i++)
        size += ((const DrvFile *)files->pdata[i])->size;
    return size;
}

json_t *drv_files_to_json(const GPtrArray *files)
{
    json_t *list = json_array();

    for (guint i = 0; i < files->len; i++) {
        const DrvFile *file = files->pdata[i];
        g_autofree char *first = drv_key_escape(drv_slice_of_bytes(file->first));
        g_autofree char *last = drv_key_escape(drv_slice_of_bytes(file->last));
        json_array_append_new(list, json_pack("{s:s, s:I, s:s, s:s, s:s, s:O*}", "name", file->name, "size",
                                              (json_int_t)file->size, "sha256", file->sha256, "first", first, "last",
                                              last, "draft", file->pending));
    }
    return list;
}

GPtrArray *drv_files_from_json(const json_t *list)
{
    g_autoptr(GPtrArray) files = drv_files_new();

    for (gsize i = 0; i < json_array_size(list); i++) {
        const char *name = NULL, *sha256 = NULL, *first = NULL, *last = NULL;
        json_int_t size = 0;
        if (json_unpack(json_array_get(list, i), "{s:s, s:I, s:s, s:s, s:s}", "name", &name, "size", &size, "sha256",
                        &sha256, "first", &first, "last", &last) != 0 ||
            size < 0)
            return NULL;
        if (!*name || !drv_path_is_relative(name) || strlen(sha256) != SHA256_DIGITS)
            return NULL;
        DrvFile *file = drv_files_add(files, name, size);
        file->sha256 = g_strdup(sha256);
        file->pending = json_incref(json_object_get(json_array_get(list, i), "draft"));
        file->first = drv_key_unescape(first);
        file->last = drv_key_unescape(last);
    }
    return json_is_array(list) ? g_steal_pointer(&files) : NULL;
}

gboolean drv_folder_prefix_error(const DrvFolder *self, const char *name, GError **error)
{
    g_autofree char *path = drv_path_join(self->path, name);

    return drv_prefix(error, "%s%s: ", self->storage->url, path);
}

static gboolean expect_entry(const DrvFile *file, const DrvEntry *entry, GError **error)
{
    if (!entry || entry->type != DRV_ENTRY_FILE)
        return drv_fail(error, DRV_ERROR_NOT_FOUND, "the file is missing");
    return entry->size == file->size ||
           drv_fail(error, DRV_ERROR_MALFORMED, "the file has %" G_GUINT64_FORMAT " bytes, not %" G_GUINT64_FORMAT,
                    entry->size, file->size);
}

gboolean drv_files_expect(const DrvFolder *folder, const GPtrArray *files, GError **error)
{
    g_autoptr(GPtrArray) entries = drv_storage_list_all(folder->storage, folder->path, error);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

    if (!entries)
        return drv_folder_prefix_error(folder, "", error);
    for (guint i = 0; i < entries->len; i++)
        g_hash_table_insert(by_name, (char *)((DrvEntry *)entries->pdata[i])->name, entries->pdata[i]);
    for (guint i = 0; i < files->len; i++) {
        const DrvFile *file = files->pdata[i];
        if (!expect_entry(file, g_hash_table_lookup(by_name, file->name), error))
            return drv_folder_prefix_error(folder, file->name, error);
    }
    return TRUE;
}

gboolean drv_folder_clear(const DrvFolder *self, gboolean (*should_remove)(const char *name), GError **error)
{
    g_autoptr(GPtrArray) entries = drv_storage_list_all(self->storage, self->path, error);

    for (guint i = 0; entries && i < entries->len; i++) {
        const DrvEntry *entry = entries->pdata[i];
        if (entry->type != DRV_ENTRY_FILE || (should_remove && !should_remove(entry->name)))
            continue;
        if (!drv_lock_check(self->lock, error) ||
            !drv_storage_remove(self->storage, entry->path, DRV_ENTRY_FILE, error))
            return drv_folder_prefix_error(self, entry->name, error);
    }
    return entries || drv_folder_prefix_error(self, "", error);
}

typedef struct {
    DrvReader *reader;
    guint64 offset, length;
    DrvSink sink;
    DrvBackground read;
} Range;

struct DrvFileReader {
    const DrvFile *file;
    DrvReader *reader;
    Range ranges[MAX_RANGES];
    guint range_count;
    gsize range_size;
    guint64 started, begun; /* ranges that have been asked for, and of which bytes have been given out */
    DrvSlice unread;
    guint32 crc;
    DrvDigest *digest;
    gboolean has_ended;
};

/* A range takes about two round trips, and one more range is in use meanwhile. */
static void fit_to_link(DrvFileReader *self, DrvReadBuffers buffers, gint64 round_trip)
{
    gsize ahead = MIN(buffers.spare, 3 * drv_link_capacity(round_trip));

    self->range_size = buffers.size;
    self->range_count = MIN(1 + ahead / buffers.size, MAX_RANGES);
    if (self->range_count > 1 && self->reader->order == DRV_READ_ALIGNED) { /* its checksum allows one at a time */
        self->range_size = (buffers.size + ahead) / 2;
        self->range_count = 2;
    }
}

DrvFileReader *drv_file_reader_open(const DrvFolder *folder, const DrvFile *file, DrvReadBuffers buffers,
                                    GError **error)
{
    g_autofree char *path = drv_path_join(folder->path, file->name);
    g_autoptr(GError) local = NULL;
    gint64 started = g_get_monotonic_time();
    g_autoptr(DrvEntry) entry = drv_storage_stat(folder->storage, path, &local);
    gint64 round_trip = g_get_monotonic_time() - started;
    g_autoptr(DrvFileReader) self = g_new0(DrvFileReader, 1);

    if (local && !drv_error_is(local, DRV_ERROR_NOT_FOUND))
        return drv_propagate_null(error, &local);
    self->file = file;
    self->reader = expect_entry(file, entry, error) ? drv_storage_open(folder->storage, entry, error) : NULL;
    if (!self->reader || !expect_entry(file, self->reader->entry, error))
        return NULL;
    fit_to_link(self, buffers, round_trip);
    self->digest = file->sha256 ? drv_digest_new(DRV_DIGEST_SHA256) : NULL;
    return g_steal_pointer(&self);
}

void drv_file_reader_free(DrvFileReader *self)
{
    for (Range *range = self->ranges; range < self->ranges + self->range_count; range++) {
        drv_background_finish(&range->read, NULL);
        g_clear_pointer(&range->sink.buffer, drv_buffer_unref);
    }
    g_clear_pointer(&self->reader, drv_reader_free);
    g_clear_pointer(&self->digest, drv_digest_free);
    g_free(self);
}

static gboolean finish(DrvFileReader *self, GError **error)
{
    self->has_ended = TRUE;
    if (!drv_reader_finish(self->reader, self->crc, error))
        return FALSE;
    if (!self->digest)
        return TRUE;
    DrvDigestValue value = drv_digest_finish(self->digest);
    g_autofree char *sha256 = drv_text_hex(value.bytes, value.length);
    return g_str_equal(sha256, self->file->sha256) ||
           drv_fail(error, DRV_ERROR_CHECKSUM, "the file's SHA-256 is not the one that was recorded");
}

static gboolean read_range(gpointer data, GError **error)
{
    Range *self = data;

    /* Only a file's last range is shorter than those before it. */
    self->sink = (DrvSink){.buffer = self->sink.buffer ?: drv_buffer_acquire(NULL, self->length, 0, error)};
    if (!self->sink.buffer || !drv_proceed(error))
        return FALSE;
    self->sink.buffer->length = 0;
    return drv_reader_read(self->reader, self->offset, self->length, &self->sink, error) &&
           drv_sink_flush(&self->sink, error);
}

static void start_ranges(DrvFileReader *self, guint64 until)
{
    for (; self->started < until && self->started * self->range_size < self->file->size; self->started++) {
        Range *range = &self->ranges[self->started % self->range_count];
        range->reader = self->reader;
        range->offset = self->started * self->range_size;
        range->length = MIN(self->range_size, self->file->size - range->offset);
        drv_background_start(&range->read, self->range_count > 1, read_range, range);
    }
}

static gboolean refill(DrvFileReader *self, GError **error)
{
    Range *range = &self->ranges[self->begun % self->range_count];
    guint64 until = self->begun + self->range_count;

    if (self->begun * self->range_size >= self->file->size)
        return self->has_ended || finish(self, error);
    start_ranges(self, self->reader->order == DRV_READ_ALIGNED ? self->begun + 1 : until);
    if (!drv_background_finish(&range->read, error))
        return FALSE;
    start_ranges(self, until);
    self->begun++;
    self->crc = drv_crc32c_combine(self->crc, range->sink.crc, range->length);
    self->unread = (DrvSlice){range->sink.buffer->data, range->length};
    if (self->digest)
        drv_digest_update(self->digest, self->unread.data, self->unread.length);
    return TRUE;
}

gboolean drv_file_reader_next(DrvFileReader *self, gsize most, DrvSlice *bytes, GError **error)
{
    return (self->unread.length > 0 || refill(self, error)) &&
           drv_slice_take(&self->unread, MIN(most, self->unread.length), bytes);
}

gboolean drv_file_reader_drain(DrvFileReader *self, GError **error)
{
    for (DrvSlice bytes; !self->has_ended;) {
        if (!drv_file_reader_next(self, G_MAXSIZE, &bytes, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_is_damage(const GError *error)
{
    return drv_error_is(error, DRV_ERROR_NOT_FOUND) || drv_error_is(error, DRV_ERROR_MALFORMED) ||
           drv_error_is(error, DRV_ERROR_CHECKSUM);
}
