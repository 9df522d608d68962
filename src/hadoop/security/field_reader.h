/* hadoop/security/field_reader.h: the big-endian fields of a Java keystore that is in memory.
 *
 * Once a field runs past the end, it and all later ones are empty or zero, so a caller checks just once, at the end. */
#pragma once
#include "codec/gather.h"

typedef struct {
    DrvInput rest;
    gboolean is_damaged; /* a caller may set it too */
} DrvFieldReader;

static inline DrvInput drv_fields_take(DrvFieldReader *self, gsize length)
{
    DrvInput taken = {self->rest.bytes, length};

    self->is_damaged |= length > self->rest.length;
    if (self->is_damaged)
        return (DrvInput){0};
    self->rest = (DrvInput){taken.bytes + length, self->rest.length - length};
    return taken;
}

static inline guint32 drv_fields_take_number(DrvFieldReader *self, gsize width)
{
    DrvInput bytes = drv_fields_take(self, width);
    guint32 number = 0;

    for (gsize i = 0; i < bytes.length; i++)
        number = number << 8 | bytes.bytes[i];
    return number;
}

/* The bytes after their length, which takes `width`. */
static inline DrvInput drv_fields_take_counted(DrvFieldReader *self, gsize width)
{
    return drv_fields_take(self, drv_fields_take_number(self, width));
}
