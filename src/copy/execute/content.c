#include "copy/execute/content.h"

#include "base/failpoint.h"
#include "base/units.h"

#define READ_BUFFER (256 * DRV_KIB)

typedef struct {
    DrvContent *content;
    DrvCoder *decoder;
    gboolean emit_failed;
} Reading;

static gboolean on_decoded(const guint8 *bytes, gsize length, gpointer data, GError **error)
{
    Reading *self = data;

    self->emit_failed = !self->content->only_checks && !self->content->emit(bytes, length, self->content->data, error);
    return !self->emit_failed;
}

/* A reader would take DRV_ERROR_MALFORMED for a reason to try again. */
static gboolean blame(const Reading *self, GError **error)
{
    self->content->is_damaged = !self->emit_failed && drv_error_is(*error, DRV_ERROR_MALFORMED);
    if (self->content->is_damaged)
        drv_error_recode(error, DRV_ERROR_FAILED);
    return FALSE;
}

static gboolean drain(DrvBuffer *buffer, gpointer data, GError **error)
{
    const Reading *self = data;
    const DrvContent *content = self->content;

    if (content->rate && !drv_rate_take(content->rate, buffer->length, error))
        return FALSE;
    if (self->decoder && !drv_coder_write(self->decoder, buffer->data, buffer->length, error))
        return blame(self, error);
    return (self->decoder && !content->only_checks) ||
           content->emit(buffer->data, buffer->length, content->data, error);
}

gboolean drv_content_read(DrvContent *self, GError **error)
{
    Reading reading = {.content = self};
    g_autoptr(DrvReader) reader = drv_storage_open(self->entry->storage, self->entry, error);
    g_autoptr(DrvCoder) decoder = reading.decoder =
        reader && self->codec ? drv_decoder_new(self->codec, on_decoded, &reading, error) : NULL;

    if (!reader || (self->codec && !decoder) || !drv_failpoint("opened", error))
        return FALSE;
    g_autoptr(DrvBuffer) buffer = drv_buffer_acquire(NULL, MIN(reader->entry->size, READ_BUFFER), 0, NULL);
    DrvSink sink = {.buffer = buffer, .drain = drain, .data = &reading, .progress = self->progress};
    gboolean ok = drv_reader_read(reader, 0, reader->entry->size, &sink, error) && drv_sink_flush(&sink, error) &&
                  drv_reader_finish(reader, sink.crc, error);

    self->stored = sink.total;
    self->being_written = reader->being_written;
    self->unverified = reader->unverified;
    self->is_newer = !drv_entry_is_same(reader->entry, self->entry);
    return ok && (!decoder || drv_coder_finish(decoder, error) || blame(&reading, error));
}

gsize drv_content_memory(const DrvCodec *codec, guint64 size)
{
    return 2 * MIN(size, READ_BUFFER) + (codec ? drv_decoder_memory(codec) : 0);
}
