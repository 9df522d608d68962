#include "storage/entry.h"

typedef struct __attribute__((packed)) {
    guint64 size;
    gint64 mtime;
    guint32 mode, name_length;
    guint8 type;
} Packed;

static void append_text(GByteArray *out, const char *text)
{
    g_byte_array_append(out, (const guint8 *)text, strlen(text) + 1);
}

void drv_entry_pack(const DrvEntry *self, GByteArray *out)
{
    Packed packed = {self->size, self->mtime, self->mode, strlen(self->name), self->type};

    g_byte_array_append(out, (const guint8 *)&packed, sizeof packed);
    append_text(out, self->path);
    append_text(out, self->version ?: "");
    append_text(out, self->problem ?: "");
}

const guint8 *drv_entry_unpack(DrvEntry *self, const guint8 *data)
{
    Packed packed;

    memcpy(&packed, data, sizeof packed);
    *self = (DrvEntry){.type = packed.type, .size = packed.size, .mtime = packed.mtime, .mode = packed.mode};
    self->path = (const char *)data + sizeof packed;
    self->version = strchr(self->path, 0) + 1;
    self->problem = strchr(self->version, 0) + 1;
    self->name = self->version - 1 - packed.name_length;
    return (const guint8 *)strchr(self->problem, 0) + 1;
}

DrvEntry *drv_entry_copy(const DrvEntry *self)
{
    GByteArray *block = g_byte_array_set_size(g_byte_array_sized_new(256), sizeof *self);

    drv_entry_pack(self, block);
    DrvEntry *copy = (DrvEntry *)(void *)g_byte_array_free(block, FALSE);
    drv_entry_unpack(copy, (const guint8 *)(copy + 1));
    return copy;
}

gboolean drv_entry_is_same(const DrvEntry *a, const DrvEntry *b)
{
    return a->type == b->type && a->size == b->size && a->mtime == b->mtime && g_str_equal(a->version, b->version);
}
