#include "hadoop/message.h"

#include "base/bytes.h"
#include "base/units.h"
#include "base/error.h"

#define MAX_FRAME (128 * DRV_MIB) /* the Java client's limit */
#define MAX_VARINT 5
#define MAX_SHORT_MESSAGE (1 << 20)

void drv_message_free(gpointer message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}

void drv_message_clear(void *variable)
{
    gpointer message = NULL;

    memcpy(&message, variable, sizeof message);
    drv_message_free(message);
    memset(variable, 0, sizeof message);
}

void drv_message_append(GByteArray *out, const void *message)
{
    gsize length = protobuf_c_message_get_packed_size(message), rest = length;

    do {
        guint8 byte = (rest & 127) | (rest > 127 ? 128 : 0);
        g_byte_array_append(out, &byte, 1);
    } while (rest >>= 7);
    g_byte_array_set_size(out, out->len + length);
    protobuf_c_message_pack(message, out->data + out->len - length);
}

gpointer drv_message_copy(const void *message)
{
    g_autofree guint8 *packed = g_malloc(protobuf_c_message_get_packed_size(message) + 1);
    gsize length = protobuf_c_message_pack(message, packed);

    return protobuf_c_message_unpack(((const ProtobufCMessage *)message)->descriptor, NULL, length, packed);
}

gpointer drv_message_unpack(const ProtobufCMessageDescriptor *type, const guint8 *data, gsize length, GError **error)
{
    gpointer message = protobuf_c_message_unpack(type, NULL, length, data);

    if (!message)
        drv_error_set(error, DRV_ERROR_MALFORMED, "the server sent a damaged message (%s)", type->name);
    return message;
}

gpointer drv_message_take(const ProtobufCMessageDescriptor *type, const guint8 **data, gsize *length, GError **error)
{
    guint64 size = 0;

    for (gsize used = 1; used <= MIN(*length, MAX_VARINT); used++) {
        guint8 byte = (*data)[used - 1];
        size |= (guint64)(byte & 127) << 7 * (used - 1);
        if (byte < 128 && size <= *length - used) {
            *data += used + size;
            *length -= used + size;
            return drv_message_unpack(type, *data - size, size, error);
        }
        if (byte < 128)
            break;
    }
    return drv_fail_null(error, DRV_ERROR_MALFORMED, "the server sent a message that is cut off (%s)", type->name);
}

gpointer drv_message_read(const ProtobufCMessageDescriptor *type, DrvSocket *socket, GError **error)
{
    guint64 size = 0;
    guint8 byte = 128;

    for (int used = 0; byte >= 128 && used < MAX_VARINT; used++) {
        if (!drv_socket_read(socket, &byte, 1, error))
            return NULL;
        size |= (guint64)(byte & 127) << 7 * used;
    }
    if (byte >= 128 || size > MAX_SHORT_MESSAGE)
        return drv_fail_null(error, DRV_ERROR_MALFORMED, "%s announced a message of %" G_GUINT64_FORMAT " bytes",
                             drv_socket_peer(socket), size);
    g_autofree guint8 *packed = g_malloc(size + 1);
    return drv_socket_read(socket, packed, size, error) ? drv_message_unpack(type, packed, size, error) : NULL;
}

/* Memory grows with the bytes that arrive, not with the length that is claimed. */
GByteArray *drv_frame_read(DrvSocket *socket, DrvSocketRead read, GError **error)
{
    guint8 prefix[4];

    if (!read(socket, prefix, sizeof prefix, error))
        return NULL;
    guint32 length = drv_load_be32(prefix);
    if (length > MAX_FRAME)
        return drv_fail_null(error, DRV_ERROR_MALFORMED,
                             memcmp(prefix, "HTTP", 4) == 0 ? "%s is a web server" : "%s announced an oversized reply",
                             drv_socket_peer(socket));
    g_autoptr(GByteArray) frame = g_byte_array_new();
    while (frame->len < length) {
        guint step = MIN(length - frame->len, DRV_MIB);
        g_byte_array_set_size(frame, frame->len + step);
        if (!read(socket, frame->data + frame->len - step, step, error))
            return NULL;
    }
    return g_steal_pointer(&frame);
}
