#include "hive/client/thrift_private.h"

#define MAX_DEPTH 32
#define MAX_VALUES (4 << 20)

enum { TRUE_FIELD = 1, FALSE_FIELD, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT };

typedef struct {
    DrvInput *bytes;
    gsize values;
} Decoder;

static gboolean read_byte(Decoder *self, guint8 *byte)
{
    return drv_thrift_read_bytes(self->bytes, byte, 1, NULL);
}

static DrvThrift *decode(Decoder *self, int type, guint depth);

static DrvThrift *decode_struct(Decoder *self, guint depth)
{
    g_autoptr(DrvThrift) value = drv_thrift_pack("");
    guint64 number = 0;
    gint16 id = 0;

    for (guint8 head = 0; read_byte(self, &head);) {
        int type = head & 15;
        if (head == 0)
            return g_steal_pointer(&value);
        if (++self->values > MAX_VALUES || (head >> 4 == 0 && !drv_input_read_varint(self->bytes, &number)))
            return NULL;
        id = (gint16)(head >> 4 ? id + (head >> 4) : drv_unzigzag(number));
        DrvThrift *field = type == TRUE_FIELD || type == FALSE_FIELD
                               ? drv_thrift_new_number(DRV_THRIFT_BOOL, type == TRUE_FIELD)
                               : decode(self, type, depth + 1);
        if (!field)
            return NULL;
        field->id = id;
        g_ptr_array_add(value->items, field);
    }
    return NULL;
}

/* A set, and a map's keys and values in turn, come as a list. */
static DrvThrift *decode_list(Decoder *self, gboolean is_map, guint depth)
{
    g_autoptr(DrvThrift) list = drv_thrift_new_list(DRV_THRIFT_STRUCT);
    guint64 count = 0;
    guint8 head = 0;

    if (is_map) {
        if (!drv_input_read_varint(self->bytes, &count) || count > MAX_VALUES || (count > 0 && !read_byte(self, &head)))
            return NULL;
        count *= 2;
    } else {
        if (!read_byte(self, &head))
            return NULL;
        count = head >> 4;
        if (count == 15 && !drv_input_read_varint(self->bytes, &count))
            return NULL;
    }
    for (guint64 i = 0; i < count; i++) {
        DrvThrift *item =
            ++self->values > MAX_VALUES ? NULL : decode(self, is_map && i % 2 == 0 ? head >> 4 : head & 15, depth + 1);
        if (!item)
            return NULL;
        g_ptr_array_add(list->items, item);
    }
    return g_steal_pointer(&list);
}

static DrvThrift *decode(Decoder *self, int type, guint depth)
{
    guint64 number = 0;
    guint8 byte = 0;

    if (depth > MAX_DEPTH)
        return NULL;
    switch (type) {
    case TRUE_FIELD:
    case FALSE_FIELD:
    case BYTE:
        return read_byte(self, &byte) ? drv_thrift_new_number(DRV_THRIFT_BYTE, byte) : NULL;
    case I16:
    case I32:
    case I64:
        return drv_input_read_varint(self->bytes, &number) ? drv_thrift_new_number(DRV_THRIFT_I64, drv_unzigzag(number))
                                                           : NULL;
    case DOUBLE:
        return drv_thrift_read_bytes(self->bytes, &number, sizeof number, NULL)
                   ? drv_thrift_new_number(DRV_THRIFT_DOUBLE, (gint64)GUINT64_FROM_LE(number))
                   : NULL;
    case BINARY: {
        if (!drv_input_read_varint(self->bytes, &number) || number > MIN(self->bytes->length, G_MAXINT32))
            return NULL;
        DrvThrift *text = drv_thrift_new_blank(DRV_THRIFT_STRING, number);
        drv_thrift_read_bytes(self->bytes, text->bytes, number, NULL);
        return text;
    }
    case LIST:
    case SET:
    case MAP:
        return decode_list(self, type == MAP, depth);
    case STRUCT:
        return decode_struct(self, depth);
    default:
        return NULL;
    }
}

DrvThrift *drv_thrift_decode_compact(DrvInput *bytes, GError **error)
{
    DrvThrift *value = decode_struct(&(Decoder){.bytes = bytes}, 0);

    if (!value)
        drv_error_set(error, DRV_ERROR_MALFORMED, "a Thrift struct in it is damaged or too large");
    return value;
}
