#include "hive/wire/thrift.h"

#include <stdlib.h>

#define MAX_VALUE ((gsize)32 << 20) /* a length is believed before its bytes arrive */
#define MAX_DEPTH 32
#define VALUE_COST 48     /* a value, malloc's share, and its slot in its container */
#define CONTAINER_COST 96 /* an array, on top of that */

static gboolean is_container(int type)
{
    return type >= DRV_THRIFT_STRUCT && type <= DRV_THRIFT_LIST;
}

/* 0 for what is not a number. */
static gsize width_of(int type)
{
    static const guint8 widths[] = {[DRV_THRIFT_BOOL] = 1, [DRV_THRIFT_BYTE] = 1, [DRV_THRIFT_DOUBLE] = 8,
                                    [DRV_THRIFT_I16] = 2,  [DRV_THRIFT_I32] = 4,  [DRV_THRIFT_I64] = 8};

    return (gsize)type < sizeof widths ? widths[type] : 0;
}

static DrvThrift *new_value(int type, guint32 length)
{
    DrvThrift *self = g_malloc0(sizeof *self + length + 1);

    self->type = type;
    self->length = length;
    if (is_container(type))
        self->items = g_ptr_array_new_with_free_func((GDestroyNotify)drv_thrift_free);
    return self;
}

void drv_thrift_free(DrvThrift *self)
{
    if (self && is_container(self->type))
        g_ptr_array_unref(self->items);
    g_free(self);
}

DrvThrift *drv_thrift_copy(const DrvThrift *self)
{
    DrvThrift *copy = self ? g_memdup2(self, sizeof *self + self->length + 1) : NULL;

    if (copy && is_container(self->type)) {
        copy->items = g_ptr_array_new_full(self->items->len, (GDestroyNotify)drv_thrift_free);
        for (guint i = 0; i < self->items->len; i++)
            drv_thrift_add(copy, drv_thrift_copy(self->items->pdata[i]));
    }
    return copy;
}

DrvThrift *drv_thrift_new_number(DrvThriftType type, gint64 number)
{
    DrvThrift *self = new_value(type, 0);

    self->number = number;
    return self;
}

DrvThrift *drv_thrift_new_text(const char *text)
{
    DrvThrift *self = text ? new_value(DRV_THRIFT_STRING, strlen(text)) : NULL;

    if (self)
        memcpy(self->bytes, text, self->length);
    return self;
}

DrvThrift *drv_thrift_new_list(DrvThriftType item_type)
{
    DrvThrift *self = new_value(DRV_THRIFT_LIST, 0);

    self->item_type = item_type;
    return self;
}

DrvThrift *drv_thrift_new_map(DrvThriftType key_type, DrvThriftType item_type)
{
    DrvThrift *self = new_value(DRV_THRIFT_MAP, 0);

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
    DrvThrift *self = new_value(DRV_THRIFT_STRUCT, 0);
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
    return self && is_container(self->type) ? self->items->len : 0;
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
    return self && width_of(self->type) ? self->number : 0;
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

const char *drv_thrift_lookup(const DrvThrift *self, int id, const char *key)
{
    const DrvThrift *map = drv_thrift_get(self, id);

    return drv_thrift_text(drv_thrift_at(map, find_key(map, key) + 1));
}

void drv_thrift_put(DrvThrift *self, int id, const char *key, const char *value)
{
    DrvThrift *map = drv_thrift_take(self, id), *text = drv_thrift_new_text(value), *name = drv_thrift_new_text(key);

    if (!map || map->type != DRV_THRIFT_MAP) {
        drv_thrift_free(map);
        map = drv_thrift_new_map(DRV_THRIFT_STRING, DRV_THRIFT_STRING);
    }
    guint index = find_key(map, key);
    if (index < map->items->len)
        g_ptr_array_remove_range(map->items, index, 2);
    if (text) {
        drv_thrift_add(map, name);
        drv_thrift_add(map, text);
    } else {
        drv_thrift_free(name);
    }
    drv_thrift_set(self, id, map);
}

static void write_number(GByteArray *out, gint64 number, gsize width)
{
    guint64 big = GUINT64_TO_BE((guint64)number);

    g_byte_array_append(out, (const guint8 *)&big + sizeof big - width, width);
}

static void encode_container(const DrvThrift *self, GByteArray *out)
{
    gboolean is_struct = self->type == DRV_THRIFT_STRUCT, is_map = self->type == DRV_THRIFT_MAP;

    if (is_map)
        write_number(out, self->key_type, 1);
    if (!is_struct) {
        write_number(out, self->item_type, 1);
        write_number(out, self->items->len / (is_map ? 2 : 1), 4);
    }
    for (guint i = 0; i < self->items->len; i++) {
        const DrvThrift *item = self->items->pdata[i];
        if (is_struct) {
            write_number(out, item->type, 1);
            write_number(out, item->id, 2);
        }
        drv_thrift_encode(item, out);
    }
    if (is_struct)
        write_number(out, 0, 1);
}

void drv_thrift_encode(const DrvThrift *self, GByteArray *out)
{
    if (is_container(self->type)) {
        encode_container(self, out);
    } else if (self->type == DRV_THRIFT_STRING) {
        write_number(out, self->length, 4);
        g_byte_array_append(out, (const guint8 *)self->bytes, self->length);
    } else {
        write_number(out, self->number, width_of(self->type));
    }
}

static gboolean read_number(DrvThriftInput *input, gsize width, gint64 *number, GError **error)
{
    guint64 big = 0;

    if (!input->read(input->data, &big, width, error))
        return FALSE;
    *number = (gint64)GUINT64_FROM_BE(big) >> (64 - 8 * width);
    return TRUE;
}

static gboolean spend(DrvThriftInput *input, gint64 bytes, GError **error)
{
    if (bytes < 0 || (guint64)bytes > MIN(input->allowance, MAX_VALUE))
        return drv_fail(error, DRV_ERROR_MALFORMED, "a Thrift value has a length that is negative or too large");
    input->allowance -= bytes;
    return TRUE;
}

static DrvThrift *decode(DrvThriftInput *input, int type, guint depth, GError **error);

static gboolean decode_fields(DrvThriftInput *input, DrvThrift *self, guint depth, GError **error)
{
    for (gint64 type = 0, id = 0; read_number(input, 1, &type, error);) {
        if (type == 0)
            return TRUE;
        DrvThrift *field = read_number(input, 2, &id, error) ? decode(input, (int)type, depth, error) : NULL;
        if (!field)
            break;
        field->id = (gint16)id;
        drv_thrift_add(self, field);
    }
    return FALSE;
}

static gboolean decode_items(DrvThriftInput *input, DrvThrift *self, guint depth, GError **error)
{
    gboolean is_map = self->type == DRV_THRIFT_MAP;
    gint64 count = 0;

    if ((is_map && !input->read(input->data, &self->key_type, 1, error)) ||
        !input->read(input->data, &self->item_type, 1, error) || !read_number(input, 4, &count, error) ||
        !spend(input, count, error))
        return FALSE;
    for (gint64 i = 0; i < count * (is_map ? 2 : 1); i++) {
        DrvThrift *item = decode(input, is_map && i % 2 == 0 ? self->key_type : self->item_type, depth, error);
        if (!item)
            return FALSE;
        drv_thrift_add(self, item);
    }
    return TRUE;
}

static DrvThrift *decode(DrvThriftInput *input, int type, guint depth, GError **error)
{
    gint64 length = 0;

    if (!spend(input, VALUE_COST + (is_container(type) ? CONTAINER_COST : 0), error) ||
        (type == DRV_THRIFT_STRING && (!read_number(input, 4, &length, error) || !spend(input, length, error))))
        return NULL;
    g_autoptr(DrvThrift) self = new_value(type, length);
    gboolean is_read = FALSE;
    if (depth > MAX_DEPTH)
        drv_error_set(error, DRV_ERROR_MALFORMED, "Thrift values nest too deep");
    else if (type == DRV_THRIFT_STRING)
        is_read = length == 0 || input->read(input->data, self->bytes, length, error);
    else if (width_of(type))
        is_read = read_number(input, width_of(type), &self->number, error);
    else if (is_container(type))
        is_read = (type == DRV_THRIFT_STRUCT ? decode_fields : decode_items)(input, self, depth + 1, error);
    else
        drv_error_set(error, DRV_ERROR_MALFORMED, "a Thrift value has the unknown type %d", type);
    return is_read ? g_steal_pointer(&self) : NULL;
}

DrvThrift *drv_thrift_decode(DrvThriftInput *input, DrvThriftType type, GError **error)
{
    return decode(input, type, 0, error);
}

gboolean drv_thrift_read_bytes(gpointer data, void *bytes, gsize length, GError **error)
{
    DrvThriftBytes *source = data;

    if (length > source->left)
        return drv_fail(error, DRV_ERROR_MALFORMED, "a Thrift value is cut off");
    memcpy(bytes, source->next, length);
    source->next += length;
    source->left -= length;
    return TRUE;
}

DrvThrift *drv_thrift_parse(GBytes *bytes, GError **error)
{
    DrvThriftBytes source = {g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};

    return decode(&(DrvThriftInput){drv_thrift_read_bytes, &source, G_MAXSIZE}, DRV_THRIFT_STRUCT, 0, error);
}
