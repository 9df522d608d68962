#include "storage/whole.h"

#include "base/retry.h"
#include "base/units.h"
#include "checksum/crc.h"

#define READ_BUFFER (256 * DRV_KIB)

static gboolean read_whole(DrvReader *reader, DrvSink *sink, GError **error)
{
    guint64 size = reader->entry->size;
    g_autoptr(DrvBuffer) buffer = drv_buffer_acquire(NULL, MIN(size, READ_BUFFER), 0, error);

    sink->buffer = buffer;
    return drv_reader_read(reader, 0, size, sink, error) && drv_sink_flush(sink, error) &&
           drv_reader_finish(reader, sink->crc, error);
}

static gboolean gather(DrvBuffer *buffer, gpointer bytes, G_GNUC_UNUSED GError **error)
{
    g_byte_array_append(bytes, buffer->data, buffer->length);
    return TRUE;
}

GBytes *drv_storage_load(DrvStorage *self, const DrvEntry *entry, gsize limit, GError **error)
{
    g_autoptr(DrvReader) reader = drv_storage_open(self, entry, error);
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    if (!reader)
        return NULL;
    if (reader->entry->size > limit) {
        drv_error_set(error, DRV_ERROR_MALFORMED, "it is larger than %" G_GSIZE_FORMAT " bytes", limit);
        return NULL;
    }
    if (!read_whole(reader, &(DrvSink){.drain = gather, .data = bytes}, error))
        return NULL;
    return g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
}

gboolean drv_storage_crc(DrvStorage *self, const DrvEntry *entry, guint32 *crc, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (drv_storage_checksum(self, entry, crc, &local))
        return TRUE;
    if (!drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return drv_propagate(error, &local);

    g_autoptr(DrvReader) reader = drv_storage_open(self, entry, error);
    DrvSink sink = {0};
    if (!reader || !read_whole(reader, &sink, error))
        return FALSE;
    *crc = sink.crc;
    return TRUE;
}

gboolean drv_part_drain(DrvBuffer *buffer, gpointer part, GError **error)
{
    return drv_part_write(part, buffer, error);
}

gboolean drv_writer_put_part(DrvWriter *self, guint index, const void *data, GError **error)
{
    g_autoptr(DrvPart) part = drv_writer_open_part(self, index, error);

    if (!part)
        return FALSE;
    g_autoptr(DrvBuffer) buffer = drv_buffer_acquire(NULL, MIN(part->length, self->buffer_size), 0, error);
    DrvSink sink = {.buffer = buffer, .wants_sums = self->wants_sums, .drain = drv_part_drain, .data = part};
    return drv_sink_write(&sink, (const guint8 *)data + part->offset, part->length, error) &&
           drv_sink_flush(&sink, error) && drv_part_close(part, sink.crc, error);
}

static gboolean save_once(DrvStorage *self, const DrvWriteSpec *spec, const void *data, GError **error)
{
    g_autoptr(DrvWriter) writer = drv_storage_create(self, spec, error);
    gboolean ok = writer != NULL;

    for (guint i = 0; ok && i < writer->part_count; i++)
        ok = drv_writer_put_part(writer, i, data, error);
    ok = ok && drv_writer_prepare(writer, drv_crc32c(0, data, spec->size), error) && drv_writer_publish(writer, error);
    if (writer && !ok)
        drv_writer_abort(writer, NULL);
    return ok;
}

gboolean drv_storage_save(DrvStorage *self, const DrvWriteSpec *spec, const void *data, GError **error)
{
    DrvRetry retry = {.pause = 100 * DRV_MS, .max_pause = 5 * DRV_SECOND, .retries = 8};
    g_autoptr(GError) local = NULL;

    while (!save_once(self, spec, data, &local)) {
        if (!drv_retry_again(&retry, &local))
            return drv_propagate(error, &local);
    }
    return TRUE;
}
