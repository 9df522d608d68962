#include "storage/entry.h"

#define TEXT(member) DRV_FIELD_AS(DrvEntry, member, DRV_FIELD_TEXT_OR_EMPTY, NULL)
#define VALUE(member) DRV_FIELD(DrvEntry, member)

const DrvField drv_entry_fields[] = {
    TEXT(path),        TEXT(name),           VALUE(type),           VALUE(size),  VALUE(mtime),
    TEXT(version),     TEXT(problem),        VALUE(storage),        VALUE(mode),  VALUE(atime),
    VALUE(ctime),      TEXT(owner),          TEXT(group),           VALUE(flags), VALUE(replication),
    VALUE(block_size), TEXT(erasure_policy), VALUE(storage_policy), {0},
};

typedef struct __attribute__((packed)) {
    DrvStorage *storage;
    guint64 size, block_size;
    gint64 mtime, atime, ctime;
    guint32 name_length;
    guint16 mode, replication;
    guint8 type, flags, storage_policy;
} Packed;

void drv_entry_pack(const DrvEntry *self, GByteArray *out)
{
    const Packed packed = {self->storage,     self->size,  self->block_size,   self->mtime,
                           self->atime,       self->ctime, strlen(self->name), self->mode,
                           self->replication, self->type,  self->flags,        self->storage_policy};
    const char *const texts[] = {self->path,  self->version, self->problem,
                                 self->owner, self->group,   self->erasure_policy};

    g_byte_array_append(out, (const guint8 *)&packed, sizeof packed);
    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++)
        drv_bytes_append_text(out, texts[i] ?: "");
}

const guint8 *drv_entry_unpack(DrvEntry *self, const guint8 *data)
{
    const char **const texts[] = {&self->path,  &self->version, &self->problem,
                                  &self->owner, &self->group,   &self->erasure_policy};
    const char *next = (const char *)data + sizeof(Packed);
    Packed packed;

    memcpy(&packed, data, sizeof packed);
    *self = (DrvEntry){.type = packed.type,
                       .size = packed.size,
                       .mtime = packed.mtime,
                       .storage = packed.storage,
                       .mode = packed.mode,
                       .atime = packed.atime,
                       .ctime = packed.ctime,
                       .storage_policy = packed.storage_policy,
                       .flags = packed.flags,
                       .replication = packed.replication,
                       .block_size = packed.block_size};
    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++, next = strchr(next, 0) + 1)
        *texts[i] = next;
    self->name = self->version - 1 - packed.name_length;
    return (const guint8 *)next;
}

DrvEntry *drv_entry_copy(const DrvEntry *self)
{
    return drv_record_copy(drv_entry_fields, self, sizeof *self);
}

gboolean drv_entry_is_same(const DrvEntry *a, const DrvEntry *b)
{
    return a->type == b->type && a->size == b->size && a->mtime == b->mtime && g_str_equal(a->version, b->version);
}
