#include "storage/writer.h"

#include "base/context.h"
#include "base/units.h"
#include "checksum/crc.h"

#define MAX_STRETCH 4

void drv_writer_init(DrvWriter *self, const DrvWriterOps *ops, const DrvWriteSpec *spec)
{
    self->ops = ops;
    self->handle = (DrvHandle){.temp_name = g_strdup(spec->temp_name), .size = spec->size};
    self->spec = *spec;
    self->spec.path = g_strdup(spec->path);
    self->spec.metadata = g_strdup(spec->metadata);
    self->spec.temp_name = self->handle.temp_name;
    self->attributes = drv_attributes_copy(&spec->attributes);
    self->spec.attributes = *self->attributes;
}

void drv_writer_divide(DrvWriter *self, guint64 part_size)
{
    self->handle.part_size = MAX(part_size, 1);
    self->part_count = MAX(drv_divide_up(self->spec.size, self->handle.part_size), 1);
    g_free(self->parts);
    self->parts = g_new0(DrvPartState, self->part_count);
}

guint64 drv_writer_choose_part_size(const DrvWriteSpec *spec, guint64 least, guint64 unit, guint max_parts)
{
    guint64 size = drv_round_up(MAX(least, drv_divide_up(spec->size, max_parts)), unit);
    guint64 step = spec->alignment;

    for (guint64 aligned = step ? drv_round_up(size, step) : 0, tries = 0; step && tries < 1024;
         aligned += step, tries++) {
        if (aligned > MAX_STRETCH * size)
            break;
        if (aligned % unit == 0)
            return aligned;
    }
    return size;
}

guint64 drv_writer_part_length(const DrvWriter *self, guint index)
{
    return MIN(self->handle.part_size, self->spec.size - index * self->handle.part_size);
}

DrvPart *drv_writer_open_part(DrvWriter *self, guint index, GError **error)
{
    g_return_val_if_fail(index < self->part_count, NULL);
    self->parts[index].finished = FALSE;

    DrvPart *part = self->ops->open_part(self, index, error);
    if (part)
        *part = (DrvPart){self, index, index * self->handle.part_size, drv_writer_part_length(self, index), 0};
    return part;
}

gboolean drv_part_write(DrvPart *self, DrvBuffer *buffer, GError **error)
{
    if (buffer->length > self->length - self->written)
        return drv_fail(error, DRV_ERROR_FAILED, "part %u is longer than was announced", self->index);
    if (!self->writer->ops->write(self, buffer, error))
        return FALSE;
    self->written += buffer->length;
    return TRUE;
}

void drv_part_make_last(DrvPart *self, guint64 size)
{
    self->writer->spec.size = self->writer->handle.size = size;
    self->writer->part_count = self->index + 1;
    self->length = size - self->offset;
}

gboolean drv_part_close(DrvPart *self, guint32 crc, GError **error)
{
    if (self->written != self->length)
        return drv_fail(error, DRV_ERROR_FAILED, "part %u is shorter than was announced", self->index);
    if (!self->writer->ops->close_part(self, crc, error))
        return FALSE;
    self->writer->parts[self->index] = (DrvPartState){TRUE, crc};
    return TRUE;
}

void drv_part_free(DrvPart *self)
{
    self->writer->ops->free_part(self);
}

gboolean drv_writer_copy_part(DrvWriter *self, guint index, DrvStorage *from, const DrvEntry *source, GError **error)
{
    DrvPartState *part = &self->parts[index];

    if (!self->ops->copy_part)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "this store cannot copy parts by itself");
    part->finished = self->ops->copy_part(self, index, from, source, &part->crc, error);
    return part->finished;
}

gboolean drv_writer_share(DrvWriter *self, GError **error)
{
    return !self->ops->share || self->ops->share(self, error);
}

char *drv_writer_part_token(DrvWriter *self, guint index)
{
    return self->ops->part_token ? self->ops->part_token(self, index) : g_strdup("");
}

gboolean drv_writer_add_shared_part(DrvWriter *self, guint index, guint32 crc, const char *token)
{
    if (index >= self->part_count || (self->ops->add_shared_part && !self->ops->add_shared_part(self, index, token)))
        return FALSE;
    self->parts[index] = (DrvPartState){TRUE, crc};
    return TRUE;
}

gboolean drv_writer_prepare(DrvWriter *self, guint32 crc, GError **error)
{
    self->crc = 0;
    for (guint i = 0; i < self->part_count; i++) {
        if (!self->parts[i].finished)
            return drv_fail(error, DRV_ERROR_FAILED, "part %u was not written", i);
        self->crc = drv_crc32c_combine(self->crc, self->parts[i].crc, drv_writer_part_length(self, i));
    }
    if (self->crc != crc)
        return drv_fail(error, DRV_ERROR_CHECKSUM, "checksum mismatch: the source's CRC32C is %08x, the copy's %08x",
                        crc, self->crc);
    return self->ops->prepare(self, error);
}

gboolean drv_writer_publish(DrvWriter *self, GError **error)
{
    return self->ops->publish(self, error);
}

gboolean drv_writer_abort(DrvWriter *self, GError **error)
{
    DRV_GRACE_SCOPE();
    return self->ops->abort(self, error);
}

void drv_writer_free(DrvWriter *self)
{
    self->ops->free(self);
    g_free((char *)self->spec.path);
    g_free((char *)self->spec.metadata);
    g_free(self->attributes);
    g_free(self->handle.temp_name);
    g_free(self->handle.token);
    g_free(self->parts);
    g_free(self);
}
