#include "codec/gather.h"

#include <string.h>

const guint8 *drv_gather(DrvGather *self, DrvInput *input, gsize length)
{
    const guint8 *start = input->bytes;
    gsize taken = drv_input_skip(input, length - self->held);

    if (taken == length)
        return length > 0 ? start : (const guint8 *)"";
    if (taken == 0)
        return NULL;
    if (self->held + taken > self->capacity) {
        self->capacity = MIN(length, 2 * (self->held + taken));
        self->bytes = g_realloc(self->bytes, self->capacity);
    }
    memcpy(self->bytes + self->held, start, taken);
    self->held = (self->held + taken) % length;
    return self->held == 0 ? self->bytes : NULL;
}

void drv_gather_clear(DrvGather *self)
{
    g_free(self->bytes);
    *self = (DrvGather){0};
}

gboolean drv_input_read_varint(DrvInput *self, guint64 *number)
{
    *number = 0;
    for (guint shift = 0; shift < 64 && self->length > 0; shift += 7) {
        guint8 byte = *self->bytes++;
        self->length--;
        *number |= (guint64)(byte & 0x7F) << shift;
        if (!(byte & 0x80))
            return TRUE;
    }
    return FALSE;
}
