#include "storage/reader.h"

#include "base/bytes.h"
#include "base/context.h"
#include "base/file.h"
#include "checksum/crc.h"

#include <errno.h>

#define READ_STEP (256 << 10) /* small enough to be summed while it is in the cache */

static guint8 *next_sum(const DrvSink *self)
{
    return self->buffer->sums + self->summed / DRV_CHUNK * 4;
}

void drv_sink_commit(DrvSink *self, gsize length, const guint8 *sums)
{
    DrvBuffer *buffer = self->buffer;
    const guint8 *unsummed = buffer->data + self->summed;

    if (self->summed != buffer->length)
        sums = NULL; /* their chunks do not line up with ours */
    buffer->length += length;
    self->total += length;
    if (self->progress)
        atomic_fetch_add_explicit(self->progress, length, memory_order_relaxed);

    gsize chunks = (buffer->length - self->summed) / DRV_CHUNK;
    if (self->wants_sums && sums) {
        memcpy(next_sum(self), sums, 4 * chunks);
    } else if (self->wants_sums) {
        drv_crc_sum_chunks(DRV_CRC32C, unsummed, chunks * DRV_CHUNK, DRV_CHUNK, next_sum(self));
        sums = next_sum(self);
    }
    self->crc =
        sums ? drv_crc32c_add_chunks(self->crc, sums, chunks) : drv_crc32c(self->crc, unsummed, chunks * DRV_CHUNK);
    self->summed += chunks * DRV_CHUNK;
}

gboolean drv_sink_flush(DrvSink *self, GError **error)
{
    DrvBuffer *buffer = self->buffer;
    gsize tail = buffer->length - self->summed;

    if (tail > 0) {
        self->crc = drv_crc32c(self->crc, buffer->data + self->summed, tail);
        if (self->wants_sums)
            drv_store_be32(next_sum(self), drv_crc32c(0, buffer->data + self->summed, tail));
        self->summed = buffer->length;
    }
    return buffer->length == 0 || !self->drain || self->drain(buffer, self->data, error);
}

guint8 *drv_sink_space(DrvSink *self, gsize *room, GError **error)
{
    DrvBuffer *buffer = self->buffer;

    if (buffer->length == buffer->capacity) {
        if (!drv_proceed(error) || !drv_sink_flush(self, error))
            return NULL;
        buffer->length = self->summed = 0;
    }
    *room = buffer->capacity - buffer->length;
    return buffer->data + buffer->length;
}

gboolean drv_sink_write(DrvSink *self, const guint8 *bytes, gsize length, GError **error)
{
    for (gsize room = 0; length > 0; bytes += room, length -= room) {
        guint8 *space = drv_sink_space(self, &room, error);
        if (!space)
            return FALSE;
        room = MIN(room, length);
        memcpy(space, bytes, room);
        drv_sink_commit(self, room, NULL);
    }
    return TRUE;
}

gboolean drv_sink_read_fd(DrvSink *self, int fd, guint64 offset, guint64 length, GError **error)
{
    for (gsize step = 0; length > 0; offset += step, length -= step) {
        guint8 *space = drv_sink_space(self, &step, error);
        if (!space)
            return FALSE;
        step = MIN(MIN(step, length), READ_STEP);
        gssize count = drv_fd_read_at(fd, space, step, offset);
        if (count != (gssize)step)
            return count < 0 ? drv_fail_errno(error, errno, NULL) : drv_reader_fail_changed(FALSE, error);
        drv_sink_commit(self, step, NULL);
    }
    return TRUE;
}
