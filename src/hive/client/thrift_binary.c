/* Values as the binary protocol has them. */
#include "hive/client/thrift_private.h"

#include "base/bytes.h"

#define MAX_VALUE ((gsize)32 << 20) /* a length is believed before its bytes arrive */
#define MAX_DEPTH 32
#define VALUE_COST 48     /* a value, malloc's share, and its slot in its container */
#define CONTAINER_COST 96 /* an array, on top of that */

static void encode_container(const DrvThrift *self, GByteArray *out)
{
    gboolean is_struct = self->type == DRV_THRIFT_STRUCT, is_map = self->type == DRV_THRIFT_MAP;

    if (is_map)
        drv_append_be(out, 1, self->key_type);
    if (!is_struct) {
        drv_append_be(out, 1, self->item_type);
        drv_append_be(out, 4, self->items->len / (is_map ? 2 : 1));
    }
    for (guint i = 0; i < self->items->len; i++) {
        const DrvThrift *item = self->items->pdata[i];
        if (is_struct) {
            drv_append_be(out, 1, item->type);
            drv_append_be(out, 2, item->id);
        }
        drv_thrift_encode(item, out);
    }
    if (is_struct)
        drv_append_be(out, 1, 0);
}

void drv_thrift_encode(const DrvThrift *self, GByteArray *out)
{
    if (drv_thrift_is_container(self->type)) {
        encode_container(self, out);
    } else if (self->type == DRV_THRIFT_STRING) {
        drv_append_be(out, 4, self->length);
        g_byte_array_append(out, (const guint8 *)self->bytes, self->length);
    } else {
        drv_append_be(out, drv_thrift_width(self->type), self->number);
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

static gboolean reserve(DrvThriftInput *input, gint64 bytes, GError **error)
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

    if (is_map && !input->read(input->data, &self->key_type, 1, error))
        return FALSE;
    if (!input->read(input->data, &self->item_type, 1, error) || !read_number(input, 4, &count, error) ||
        !reserve(input, count, error))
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

    if (!reserve(input, VALUE_COST + (drv_thrift_is_container(type) ? CONTAINER_COST : 0), error) ||
        (type == DRV_THRIFT_STRING && (!read_number(input, 4, &length, error) || !reserve(input, length, error))))
        return NULL;
    g_autoptr(DrvThrift) self = drv_thrift_new_blank(type, length);
    gboolean is_read = FALSE;
    if (depth > MAX_DEPTH)
        drv_error_set(error, DRV_ERROR_MALFORMED, "Thrift values nest too deep");
    else if (type == DRV_THRIFT_STRING)
        is_read = length == 0 || input->read(input->data, self->bytes, length, error);
    else if (drv_thrift_width(type))
        is_read = read_number(input, drv_thrift_width(type), &self->number, error);
    else if (drv_thrift_is_container(type))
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
    DrvInput *source = data;

    if (length > source->length)
        return drv_fail(error, DRV_ERROR_MALFORMED, "a Thrift value is cut off");
    memcpy(bytes, source->bytes, length);
    source->bytes += length;
    source->length -= length;
    return TRUE;
}

char *drv_thrift_to_base64(const DrvThrift *self)
{
    if (!self)
        return NULL;
    g_autoptr(GByteArray) bytes = g_byte_array_append(g_byte_array_new(), &self->type, 1);
    drv_thrift_encode(self, bytes);
    return g_base64_encode(bytes->data, bytes->len);
}

DrvThrift *drv_thrift_from_base64(const char *text)
{
    gsize length = 0;
    g_autofree guint8 *bytes = text ? g_base64_decode(text, &length) : NULL;

    if (length == 0)
        return NULL;
    DrvInput source = {bytes + 1, length - 1};
    return decode(&(DrvThriftInput){drv_thrift_read_bytes, &source, G_MAXSIZE}, bytes[0], 0, NULL);
}
