/* codec/gather.h: fields of a known length, from input that arrives in chunks of any size. */
#pragma once
#include <glib.h>

/* What is left of the chunk at hand. */
typedef struct {
    const guint8 *bytes;
    gsize length;
} DrvInput;

/* Zeros are an empty one. Its memory grows with the bytes that arrive, not with those that a length promises. */
typedef struct {
    guint8 *bytes;
    gsize held, capacity; /* `held` is the start of a field whose rest has not come */
} DrvGather;

/* Takes `length` bytes, or all that there are, and gives their number. */
static inline gsize drv_input_skip(DrvInput *self, guint64 length)
{
    gsize taken = MIN(length, self->length);

    self->bytes += taken;
    self->length -= taken;
    return taken;
}

/* A varint, as Avro and Thrift's compact protocol have it. FALSE if it is cut off or too long. */
gboolean drv_input_read_varint(DrvInput *self, guint64 *number);

static inline gint64 drv_unzigzag(guint64 number)
{
    return (gint64)((number >> 1) ^ (0 - (number & 1)));
}

/* The next `length` bytes in one run, valid until the next call or the end of `input`'s chunk. NULL means that
 * `input` is used up: ask for the same length again with the next chunk. */
const guint8 *drv_gather(DrvGather *self, DrvInput *input, gsize length);
void drv_gather_clear(DrvGather *self);
