#include "storage/reader.h"

#include "base/error.h"

gboolean drv_reader_read(DrvReader *self, guint64 offset, guint64 length, DrvSink *sink, GError **error)
{
    if (offset > self->entry->size || length > self->entry->size - offset)
        return drv_fail(error, DRV_ERROR_FAILED, "the range lies past the end of the file");
    return length == 0 || self->ops->read(self, offset, length, sink, error);
}

gboolean drv_reader_finish(DrvReader *self, guint32 crc, GError **error)
{
    if (!self->ops->finish(self, crc, error))
        return FALSE;
    if (!self->has_known_crc)
        return TRUE;
    self->unverified = FALSE;
    return crc == self->known_crc ||
           drv_fail(error, DRV_ERROR_FAILED, "it is damaged: its CRC32C is %08x, but was %08x when it was stored", crc,
                    self->known_crc);
}

void drv_reader_free(DrvReader *self)
{
    g_free(self->entry);
    self->ops->free(self);
}

gboolean drv_reader_fail_changed(gboolean vanished, GError **error)
{
    drv_error_set(error, DRV_ERROR_CHANGED, "the source %s while it was being read", vanished ? "vanished" : "changed");
    return drv_hint(error, "run the same command again, or copy from a snapshot");
}
