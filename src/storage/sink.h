/* storage/sink.h: where a reader puts bytes. It fills one buffer in place, keeps the CRC32C of all that passes while
 * the bytes are still in the processor's cache, and hands the buffer on whenever it is full. */
#pragma once
#include "base/buffer.h"

typedef struct {
    DrvBuffer *buffer;   /* its capacity is a multiple of DRV_CHUNK, or enough for everything */
    gboolean wants_sums; /* keep `buffer->sums` filled */
    gboolean (*drain)(DrvBuffer *buffer, gpointer data, GError **error);
    gpointer data;
    _Atomic guint64 *progress; /* counts the bytes too; may be NULL */

    guint64 total;
    guint32 crc;  /* of all bytes, after a flush */
    gsize summed; /* how much of the buffer is in `crc` */
} DrvSink;

/* Where the next bytes go, and in `room` how many fit: at least one. Drains a full buffer first. */
guint8 *drv_sink_space(DrvSink *self, gsize *room, GError **error);

/* Accepts `length` bytes that were put there. `sums`, if not NULL, are their checked CRC32Cs by DRV_CHUNK: those are
 * passed on as they are, so that the destination checks what the source stored. */
void drv_sink_commit(DrvSink *self, gsize length, const guint8 *sums);

gboolean drv_sink_write(DrvSink *self, const guint8 *bytes, gsize length, GError **error);
gboolean drv_sink_read_fd(DrvSink *self, int fd, guint64 offset, guint64 length, GError **error);

/* Drains the rest. Nothing may be added afterwards. */
gboolean drv_sink_flush(DrvSink *self, GError **error);
