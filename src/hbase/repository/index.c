#include "hbase/repository/index.h"

#include "base/units.h"

#define MAGIC "DRVINDX1"
#define DELETED_FLAG 128 /* in the digest's length */
#define STEP (16 * DRV_KIB)

/* An entry is its key and its digest, each after its length: two bytes for the key's, and one for the digest's. */
gboolean drv_index_write(DrvRollingWriter *rolling, const DrvIndexEntry *entry, GError **error)
{
    const guint8 key_length[] = {entry->key.length >> 8, entry->key.length & 255},
                 digest_length = entry->digest.length | (entry->is_deleted ? DELETED_FLAG : 0);

    if (drv_rolling_writer_is_empty(rolling) &&
        !drv_rolling_writer_emit((const guint8 *)MAGIC, strlen(MAGIC), rolling, error))
        return FALSE;
    drv_rolling_writer_note_row(rolling, entry->key);
    const DrvSlice fields[] = {{key_length, sizeof key_length}, entry->key, {&digest_length, 1}, entry->digest};
    for (gsize i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (!drv_rolling_writer_emit(fields[i].data, fields[i].length, rolling, error))
            return FALSE;
    }
    return !drv_rolling_writer_is_full(rolling) || drv_rolling_writer_roll(rolling, error);
}

gboolean drv_index_take(DrvSlice *rest, DrvIndexEntry *entry)
{
    DrvSlice after = *rest;
    guint64 length = 0;

    if (!drv_slice_take_number(&after, 2, &length) || !drv_slice_take(&after, length, &entry->key) ||
        !drv_slice_take_number(&after, 1, &length) || !drv_slice_take(&after, length & ~DELETED_FLAG, &entry->digest))
        return FALSE;
    entry->is_deleted = (length & DELETED_FLAG) != 0;
    *rest = after;
    return TRUE;
}

struct DrvIndexReader {
    DrvFileReader *file;
    GByteArray *window;
    DrvSlice unread; /* its end */
};

/* `*has_ended` if nothing more came. */
static gboolean widen(DrvIndexReader *self, gboolean *has_ended, GError **error)
{
    DrvSlice more = {0};

    if (!drv_file_reader_next(self->file, STEP, &more, error))
        return FALSE;
    g_byte_array_remove_range(self->window, 0, self->window->len - self->unread.length);
    self->unread = drv_slice_of_array(g_byte_array_append(self->window, more.data, more.length));
    *has_ended = more.length == 0;
    return TRUE;
}

static gboolean read_magic(DrvIndexReader *self, GError **error)
{
    gboolean has_ended = FALSE;
    DrvSlice magic;

    return widen(self, &has_ended, error) && ((drv_slice_take(&self->unread, strlen(MAGIC), &magic) &&
                                               drv_slice_equal(magic, drv_slice_of_text(MAGIC))) ||
                                              drv_fail(error, DRV_ERROR_MALFORMED, "the file is no index"));
}

DrvIndexReader *drv_index_reader_open(const DrvFolder *folder, const DrvFile *file, DrvReadBuffers buffers,
                                      GError **error)
{
    DrvIndexReader *self = DRV_NEW(DrvIndexReader, .window = g_byte_array_new());

    self->file = drv_file_reader_open(folder, file, buffers, error);
    if (!self->file || !read_magic(self, error))
        g_clear_pointer(&self, drv_index_reader_free);
    return self;
}

void drv_index_reader_free(DrvIndexReader *self)
{
    g_clear_pointer(&self->file, drv_file_reader_free);
    g_byte_array_unref(self->window);
    g_free(self);
}

gboolean drv_index_reader_next(DrvIndexReader *self, DrvIndexEntry *entry, GError **error)
{
    gboolean has_ended = FALSE;

    while (!drv_index_take(&self->unread, entry)) {
        if (!widen(self, &has_ended, error))
            return FALSE;
        if (has_ended) {
            *entry = (DrvIndexEntry){0};
            return self->unread.length == 0 || drv_fail(error, DRV_ERROR_MALFORMED, "the index ends within an entry");
        }
    }
    return (entry->key.length > 0 && (entry->digest.length == 0 || entry->digest.length == DRV_ROW_DIGEST)) ||
           drv_fail(error, DRV_ERROR_MALFORMED, "the index has a damaged entry");
}

gboolean drv_index_reader_drain(DrvIndexReader *self, GError **error)
{
    return drv_file_reader_drain(self->file, error);
}
