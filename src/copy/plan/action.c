#include "copy/plan/action.h"

DrvAction drv_action_new(DrvActionKind kind, const char *path, const DrvEntry *source, const DrvEntry *destination)
{
    DrvAction self = {.kind = kind, .path = path, .has_source = source != NULL, .has_destination = destination != NULL};

    if (source)
        self.source = *source;
    if (destination)
        self.destination = *destination;
    return self;
}

GByteArray *drv_action_pack(const DrvAction *self)
{
    const guint8 head[] = {self->kind,       self->has_source, self->has_destination, self->is_extra,
                           self->is_implied, self->is_shallow, self->may_lack_parent, self->hidden};
    GByteArray *item = g_byte_array_append(g_byte_array_sized_new(512), head, sizeof head);

    g_byte_array_append(item, (const guint8 *)self->path, strlen(self->path) + 1);
    if (self->has_source)
        drv_entry_pack(&self->source, item);
    if (self->has_destination)
        drv_entry_pack(&self->destination, item);
    return item;
}

DrvAction drv_action_unpack(GBytes *item)
{
    const guint8 *data = g_bytes_get_data(item, NULL);
    DrvAction self = {.kind = data[0],
                      .has_source = data[1],
                      .has_destination = data[2],
                      .is_extra = data[3],
                      .is_implied = data[4],
                      .is_shallow = data[5],
                      .may_lack_parent = data[6],
                      .hidden = data[7],
                      .path = (const char *)data + 8};

    data = (const guint8 *)strchr(self.path, 0) + 1;
    if (self.has_source)
        data = drv_entry_unpack(&self.source, data);
    if (self.has_destination)
        drv_entry_unpack(&self.destination, data);
    return self;
}

void drv_action_push(const DrvAction *self, DrvPool *pool)
{
    g_autoptr(GByteArray) item = drv_action_pack(self);
    g_autofree char *key = g_strconcat(self->path, self->kind == DRV_ACTION_DIRECTORY ? "/" : "",
                                       self->kind == DRV_ACTION_SWEEP ? "//" : "", NULL);

    drv_pool_push(pool, key, item);
}
