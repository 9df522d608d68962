#include "storage/entry.h"

#define TEXT(member) DRV_FIELD_AS(DrvEntry, member, DRV_FIELD_TEXT_OR_EMPTY, NULL)
#define VALUE(member) DRV_FIELD(DrvEntry, member)

const DrvField drv_entry_fields[] = {
    TEXT(path),         TEXT(name),        VALUE(children),      VALUE(type),           VALUE(size),       VALUE(mtime),
    TEXT(version),      TEXT(problem),     VALUE(storage),       VALUE(has_listed_crc), VALUE(listed_crc), VALUE(mode),
    VALUE(atime),       VALUE(ctime),      TEXT(owner),          TEXT(group),           VALUE(flags),      VALUE(crc),
    VALUE(replication), VALUE(block_size), TEXT(erasure_policy), VALUE(storage_policy), TEXT(locations),   {0},
};

DrvEntry *drv_entry_copy(const DrvEntry *self)
{
    return drv_record_copy(drv_entry_fields, self, sizeof *self);
}

gboolean drv_entry_is_same(const DrvEntry *a, const DrvEntry *b)
{
    return a->type == b->type && a->size == b->size && a->mtime == b->mtime && g_str_equal(a->version, b->version);
}
