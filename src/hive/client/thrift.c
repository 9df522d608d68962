/* Values in memory. */
#include "hive/client/thrift_private.h"

#include <stdlib.h>

DrvThrift *drv_thrift_new_blank(int type, guint32 length)
{
    DrvThrift *self = g_malloc0(sizeof *self + length + 1);

    self->type = type;
    self->length = length;
    if (drv_thrift_is_container(type))
        self->items = g_ptr_array_new_with_free_func((GDestroyNotify)drv_thrift_free);
    return self;
}

void drv_thrift_free(DrvThrift *self)
{
    if (self && drv_thrift_is_container(self->type))
        g_ptr_array_unref(self->items);
    g_free(self);
}

DrvThrift *drv_thrift_copy(const DrvThrift *self)
{
    DrvThrift *copy = self ? g_memdup2(self, sizeof *self + self->length + 1) : NULL;

    if (copy && drv_thrift_is_container(self->type)) {
        copy->items = g_ptr_array_new_full(self->items->len, (GDestroyNotify)drv_thrift_free);
        for (guint i = 0; i < self->items->len; i++)
            drv_thrift_add(copy, drv_thrift_copy(self->items->pdata[i]));
    }
    return copy;
}

DrvThrift *drv_thrift_new_number(DrvThriftType type, gint64 number)
{
    DrvThrift *self = drv_thrift_new_blank(type, 0);

    self->number = number;
    return self;
}

DrvThrift *drv_thrift_new_text(const char *text)
{
    DrvThrift *self = text ? drv_thrift_new_blank(DRV_THRIFT_STRING, strlen(text)) : NULL;

    if (self)
        memcpy(self->bytes, text, self->length);
    return self;
}

DrvThrift *drv_thrift_new_list(DrvThriftType item_type)
{
    DrvThrift *self = drv_thrift_new_blank(DRV_THRIFT_LIST, 0);

    self->item_type = item_type;
    return self;
}

DrvThrift *drv_thrift_new_map(DrvThriftType key_type, DrvThriftType item_type)
{
    DrvThrift *self = drv_thrift_new_blank(DRV_THRIFT_MAP, 0);

    self->key_type = key_type;
    self->item_type = item_type;
    return self;
}

DrvThrift *drv_thrift_new_texts(const char *const *texts, guint count)
{
    DrvThrift *self = drv_thrift_new_list(DRV_THRIFT_STRING);

    for (guint i = 0; i < count; i++)
        drv_thrift_add(self, drv_thrift_new_text(texts[i]));
    return self;
}

DrvThrift *drv_thrift_list_of(DrvThrift *item)
{
    DrvThrift *self = drv_thrift_new_list(item->type);

    drv_thrift_add(self, item);
    return self;
}

static DrvThrift *take_argument(char letter, va_list *arguments)
{
    switch (letter) {
    case 'b':
        return drv_thrift_new_number(DRV_THRIFT_BOOL, va_arg(*arguments, int) != 0);
    case 'h':
    case 'i':
        return drv_thrift_new_number(letter == 'h' ? DRV_THRIFT_I16 : DRV_THRIFT_I32, va_arg(*arguments, int));
    case 'l':
        return drv_thrift_new_number(DRV_THRIFT_I64, va_arg(*arguments, gint64));
    case 's':
        return drv_thrift_new_text(va_arg(*arguments, const char *));
    case 'O':
        return drv_thrift_copy(va_arg(*arguments, const DrvThrift *));
    default:
        return va_arg(*arguments, DrvThrift *);
    }
}

DrvThrift *drv_thrift_pack(const char *format, ...)
{
    DrvThrift *self = drv_thrift_new_blank(DRV_THRIFT_STRUCT, 0);
    va_list arguments;

    va_start(arguments, format);
    for (char *letter = NULL; *format; format = letter + 1) {
        int id = (int)strtol(format, &letter, 10);
        drv_thrift_set(self, id, take_argument(*letter, &arguments));
    }
    va_end(arguments);
    return self;
}

guint drv_thrift_count(const DrvThrift *self)
{
    return self && drv_thrift_is_container(self->type) ? self->items->len : 0;
}

DrvThrift *drv_thrift_at(const DrvThrift *self, guint index)
{
    return index < drv_thrift_count(self) ? self->items->pdata[index] : NULL;
}

void drv_thrift_add(DrvThrift *self, DrvThrift *item)
{
    g_ptr_array_add(self->items, item);
}

DrvThrift *drv_thrift_get(const DrvThrift *self, int id)
{
    for (guint i = 0; self && self->type == DRV_THRIFT_STRUCT && i < self->items->len; i++) {
        DrvThrift *field = self->items->pdata[i];
        if (field->id == id)
            return field;
    }
    return NULL;
}

DrvThrift *drv_thrift_take(DrvThrift *self, int id)
{
    DrvThrift *field = drv_thrift_get(self, id);
    guint index = 0;

    return field && g_ptr_array_find(self->items, field, &index) ? g_ptr_array_steal_index(self->items, index) : NULL;
}

void drv_thrift_set(DrvThrift *self, int id, DrvThrift *value)
{
    drv_thrift_free(drv_thrift_take(self, id));
    if (value && self && self->type == DRV_THRIFT_STRUCT) {
        value->id = (gint16)id;
        drv_thrift_add(self, value);
    } else {
        drv_thrift_free(value);
    }
}

void drv_thrift_set_text(DrvThrift *self, int id, const char *text)
{
    drv_thrift_set(self, id, drv_thrift_new_text(text));
}

const char *drv_thrift_text(const DrvThrift *self)
{
    return self && self->type == DRV_THRIFT_STRING ? self->bytes : NULL;
}

gint64 drv_thrift_number(const DrvThrift *self)
{
    return self && drv_thrift_width(self->type) ? self->number : 0;
}

const char *drv_thrift_get_text(const DrvThrift *self, int id)
{
    return drv_thrift_text(drv_thrift_get(self, id));
}

gint64 drv_thrift_get_number(const DrvThrift *self, int id)
{
    return drv_thrift_number(drv_thrift_get(self, id));
}

gboolean drv_thrift_bit(const DrvThrift *self, guint index)
{
    return drv_thrift_text(self) && index / 8 < self->length && ((guint8)self->bytes[index / 8] >> index % 8 & 1);
}

/* The index of the key, or the count of items. */
static guint find_key(const DrvThrift *map, const char *key)
{
    guint i = 0;

    while (i < drv_thrift_count(map) && g_strcmp0(drv_thrift_text(drv_thrift_at(map, i)), key) != 0)
        i += 2;
    return i;
}

const char *drv_thrift_text_at(const DrvThrift *self, guint index)
{
    return drv_thrift_text(drv_thrift_at(self, index)) ?: "";
}

const char *drv_thrift_lookup(const DrvThrift *map, const char *key)
{
    return drv_thrift_text(drv_thrift_at(map, find_key(map, key) + 1));
}

/* The new texts are made first, since `key` may point into the map. */
void drv_thrift_map_put(DrvThrift *map, const char *key, const char *value)
{
    g_autoptr(DrvThrift) name = drv_thrift_new_text(key), text = drv_thrift_new_text(value);
    guint index = find_key(map, key);

    if (!map || map->type != DRV_THRIFT_MAP)
        return;
    if (index < map->items->len)
        g_ptr_array_remove_range(map->items, index, 2);
    if (text) {
        drv_thrift_add(map, g_steal_pointer(&name));
        drv_thrift_add(map, g_steal_pointer(&text));
    }
}

void drv_thrift_put(DrvThrift *self, int id, const char *key, const char *value)
{
    const DrvThrift *map = drv_thrift_get(self, id);

    if (!map || map->type != DRV_THRIFT_MAP)
        drv_thrift_set(self, id, drv_thrift_new_map(DRV_THRIFT_STRING, DRV_THRIFT_STRING));
    drv_thrift_map_put(drv_thrift_get(self, id), key, value);
}
