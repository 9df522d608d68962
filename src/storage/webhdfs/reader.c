/* A DataNode checks the chunks that it reads, but HTTP carries no checksum. So the file's is computed again here. */
#include "storage/webhdfs/checksum.h"

#include "base/units.h"

#define MAX_BLOCKS (1 << 20)
#define BLOCKS_PER_CALL 256

typedef struct {
    DrvReader base;
    DrvStorage *storage;
    guint64 last_start; /* the NameNode lets no read start past the length that it knows */
    DrvFileSum sum;
    DrvChunkSums *chunks; /* with an MD5 */
} Reader;

typedef struct {
    DrvSink *sink;         /* or NULL */
    DrvChunkCursor cursor; /* its `sums` may be NULL */
    guint64 most, received;
    guint64 skip; /* so many of the first are not wanted */
    guint32 crc;  /* without a sink */
} Download;

static gboolean receive(G_GNUC_UNUSED const DrvHttpReply *reply, const guint8 *bytes, gsize length, gpointer data,
                        GError **error)
{
    Download *self = data;

    if (length > self->most - self->received)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the server sends more than was asked for");
    self->received += length;
    gsize skipped = MIN(length, self->skip);
    self->skip -= skipped;
    bytes += skipped;
    length -= skipped;
    if (self->cursor.sums && !drv_chunk_cursor_add(&self->cursor, bytes, length, error))
        return FALSE;
    if (!self->sink)
        self->crc = drv_crc32c(self->crc, bytes, length);
    return !self->sink || drv_sink_write(self->sink, bytes, length, error);
}

/* A `most` of G_MAXUINT64 takes all the rest. */
static gboolean download(DrvStorage *storage, const char *path, guint64 offset, Download *self, GError **error)
{
    const char *most = DRV_DIGITS('d', (gint64)self->most), *length = self->most == G_MAXUINT64 ? NULL : most;
    DrvWebCall call = {"GET",
                       "OPEN",
                       path,
                       DRV_QUERY("offset", DRV_DIGITS('d', (gint64)offset), "length", length),
                       .receive = receive,
                       .data = self,
                       .expected = self->most};
    g_autoptr(json_t) reply = drv_web_call(drv_web_client_of(storage), &call, error);

    if (reply && length && self->received < self->most)
        return drv_fail(error, DRV_ERROR_TRANSIENT, "the server sent less than was asked for");
    return reply != NULL;
}

gboolean drv_webhdfs_read_crc(DrvStorage *storage, const char *path, guint64 size, guint32 *crc, GError **error)
{
    Download whole = {.most = size};
    gboolean ok = download(storage, path, 0, &whole, error);

    *crc = whole.crc;
    return ok;
}

/* A failure may only be the sign of a change. */
static gboolean expect_unchanged(const Reader *self, GError **error)
{
    const DrvEntry *entry = self->base.entry;
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvEntry) now = drv_webhdfs_stat(self->storage, entry->path, &local);

    if (!now)
        return drv_error_is_absence(local) ? drv_reader_fail_changed(TRUE, error) : drv_propagate(error, &local);
    gboolean is_same =
        self->base.being_written ? g_str_equal(now->version, entry->version) : drv_entry_is_same(now, entry);
    return is_same || drv_reader_fail_changed(FALSE, error);
}

static gboolean explain(const Reader *self, GError **failure, GError **error)
{
    g_autoptr(GError) change = NULL;

    if (!drv_error_is(*failure, DRV_ERROR_UNREACHABLE) && !expect_unchanged(self, &change) &&
        drv_error_is(change, DRV_ERROR_CHANGED))
        return drv_propagate(error, &change);
    return drv_propagate(error, failure);
}

static gboolean reader_read(DrvReader *base, guint64 offset, guint64 length, DrvSink *sink, GError **error)
{
    Reader *self = (Reader *)base;
    guint64 start = MIN(offset, self->last_start);
    Download range = {sink, {self->chunks, .offset = offset}, offset - start + length, .skip = offset - start};
    g_autoptr(GError) local = NULL;

    if (!download(self->storage, base->entry->path, start, &range, &local))
        return explain(self, &local, error);
    if (self->chunks)
        drv_chunk_cursor_end(&range.cursor);
    return TRUE;
}

static gboolean reader_finish(DrvReader *base, guint32 crc, GError **error)
{
    Reader *self = (Reader *)base;

    if (!expect_unchanged(self, error))
        return FALSE;
    if (self->sum.kind == DRV_FILE_SUM_CRC32C && self->sum.crc != crc)
        return drv_fail(error, DRV_ERROR_CHECKSUM, "checksum mismatch: HDFS has the CRC32C %08x, and %08x arrived",
                        self->sum.crc, crc);
    return !self->chunks || drv_chunk_sums_check(self->chunks, error);
}

static void reader_free(DrvReader *base)
{
    g_clear_pointer(&((Reader *)base)->chunks, drv_chunk_sums_free);
    g_free(base);
}

static const DrvReaderOps reader_ops = {reader_read, reader_finish, reader_free};

static gboolean add_start(GArray *starts, guint64 start, GError **error)
{
    g_array_append_val(starts, start);
    return starts->len <= MAX_BLOCKS || drv_fail(error, DRV_ERROR_FAILED, "it has more than %d blocks", MAX_BLOCKS);
}

/* A file that was joined from others, or appended to, may have short blocks anywhere. */
static gboolean locate_blocks(Reader *self, GArray *starts, GError **error)
{
    const DrvEntry *entry = self->base.entry;
    const char *span = DRV_DIGITS('d', BLOCKS_PER_CALL * (gint64)CLAMP(entry->block_size, DRV_MIB, 1024 * DRV_GIB));
    guint64 offset = 0;

    do {
        g_autoptr(json_t) reply =
            drv_web_get(drv_web_client_of(self->storage), "GET_BLOCK_LOCATIONS", entry->path,
                        DRV_QUERY("offset", DRV_DIGITS('d', (gint64)offset), "length", span), error);
        const json_t *located = json_object_get(reply, "LocatedBlocks"),
                     *blocks = json_object_get(located, "locatedBlocks");
        guint64 before = offset;
        self->base.being_written = drv_json_get_flag(located, "isUnderConstruction");
        if (!reply || self->base.being_written)
            return reply != NULL;
        if ((guint64)drv_json_get_number(located, "fileLength") != entry->size)
            return drv_reader_fail_changed(FALSE, error);
        for (gsize i = 0; i < json_array_size(blocks) && offset < entry->size; i++) {
            gint64 length = drv_json_get_number(json_object_get(json_array_get(blocks, i), "block"), "numBytes");
            if (length <= 0 || (guint64)drv_json_get_number(json_array_get(blocks, i), "startOffset") != offset)
                continue;
            if (!add_start(starts, offset, error))
                return FALSE;
            offset += MIN((guint64)length, entry->size - offset);
        }
        if (offset == before && offset < entry->size)
            return drv_fail(error, DRV_ERROR_MALFORMED, "the server does not name all of its blocks");
    } while (offset < entry->size);
    return TRUE;
}

static gboolean find_blocks(Reader *self, GArray *starts, GError **error)
{
    const DrvEntry *entry = self->base.entry;

    if (locate_blocks(self, starts, error) || !drv_error_is(*error, DRV_ERROR_UNSUPPORTED))
        return !*error && add_start(starts, entry->size, error);
    g_clear_error(error);
    for (guint64 offset = 0; offset < entry->size; offset += entry->block_size ?: entry->size) {
        if (!add_start(starts, offset, error))
            return FALSE;
    }
    return add_start(starts, entry->size, error);
}

/* The NameNode's length of an open file lags behind what can be read. */
static gboolean find_visible_length(Reader *self, GError **error)
{
    Download tail = {.most = G_MAXUINT64};

    if (!download(self->storage, self->base.entry->path, self->last_start, &tail, error))
        return FALSE;
    self->base.entry->size = self->last_start + tail.received;
    self->base.unverified = TRUE;
    return TRUE;
}

/* The checksum of an encrypted file is that of its ciphertext, and that of a striped one is of its cells. */
static gboolean prepare(Reader *self, GError **error)
{
    const DrvEntry *entry = self->base.entry;
    g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(guint64));
    gboolean is_decrypted = (entry->flags & DRV_IS_ENCRYPTED) && !drv_storage_is_raw(self->storage, entry->path);

    self->last_start = MAX(entry->size, 1) - 1;
    if (!find_blocks(self, starts, error))
        return FALSE;
    if (self->base.being_written)
        return find_visible_length(self, error);
    if (entry->size == 0)
        return TRUE;
    if (!is_decrypted && !(entry->flags & DRV_IS_STRIPED) &&
        !drv_webhdfs_file_sum(self->storage, entry->path, &self->sum, error))
        return FALSE;
    self->base.unverified = self->sum.kind == DRV_FILE_SUM_NONE;
    if (self->sum.kind != DRV_FILE_SUM_MD5)
        return TRUE;
    self->chunks = drv_chunk_sums_new(&self->sum, starts, error);
    return self->chunks != NULL;
}

DrvReader *drv_webhdfs_open(DrvStorage *storage, const DrvEntry *entry, GError **error)
{
    g_autoptr(GError) local = NULL;
    DrvEntry *now = drv_webhdfs_stat(storage, entry->path, &local);
    g_autoptr(DrvReader) reader = (DrvReader *)DRV_NEW(
        Reader, {&reader_ops, now, .order = DRV_READ_ALL, .overhead = DRV_HTTP_OVERHEAD}, .storage = storage);

    if (now && now->type == DRV_ENTRY_FILE && prepare((Reader *)reader, &local))
        return g_steal_pointer(&reader);
    if (!local || drv_error_is_absence(local))
        drv_reader_fail_changed(local != NULL, error);
    else
        g_propagate_error(error, g_steal_pointer(&local));
    return NULL;
}
