#include "hbase/client/rpc/connection.h"

#include "base/bytes.h"
#include "base/context.h"
#include "base/units.h"
#include "hbase/client/rpc/exception.h"

#define CODEC "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags"
#define MAX_REPLY (512 * DRV_MIB)
#define MAX_VARINT 5
#define FRAME_STEP (16 * DRV_MIB)

struct DrvHbaseConnection {
    DrvSocket *socket;
    gint64 timeout;
    guint32 id;
    gboolean is_busy; /* a call is under way, or was cut off */
    guint8 *frame;
    gsize capacity, length, arrived, taken; /* of the frame */
};

static gboolean send_header(DrvHbaseConnection *self, const char *service, const char *user_name, GError **error)
{
    Hbase__UserInformation user = HBASE__USER_INFORMATION__INIT;
    Hbase__VersionInfo release = HBASE__VERSION_INFO__INIT;
    Hbase__ConnectionHeader header = HBASE__CONNECTION_HEADER__INIT;

    user.effective_user = (char *)user_name;
    /* The server chooses its exceptions by the release that a client claims. */
    release.version = "2.6.0";
    release.version_major = 2;
    release.version_minor = 6;
    release.url = release.user = release.date = release.src_checksum = "";
    release.revision = "drover " DROVER_VERSION;
    header.user_info = user_name ? &user : NULL;
    header.service_name = (char *)service;
    header.cell_block_codec_class = CODEC;
    header.version_info = &release;

    gsize length = hbase__connection_header__get_packed_size(&header);
    g_autofree guint8 *bytes = g_malloc(4 + length);
    drv_store_be32(bytes, length);
    hbase__connection_header__pack(&header, bytes + 4);
    return drv_socket_write(self->socket, bytes, 4 + length, error);
}

DrvHbaseConnection *drv_hbase_connection_new(DrvSocket *socket, const char *service, const char *user, gint64 timeout,
                                             GError **error)
{
    g_autoptr(DrvHbaseConnection) self = DRV_NEW(DrvHbaseConnection, .socket = socket, .timeout = timeout);

    return send_header(self, service, user, error) ? g_steal_pointer(&self) : NULL;
}

void drv_hbase_connection_free(DrvHbaseConnection *self)
{
    drv_socket_free(self->socket);
    g_free(self->frame);
    g_free(self);
}

gboolean drv_hbase_send(DrvHbaseConnection *self, const char *method, const void *request, DrvSlice cells,
                        GError **error)
{
    Hbase__CellBlockMeta cell_block_meta = HBASE__CELL_BLOCK_META__INIT;
    Hbase__RequestHeader call = HBASE__REQUEST_HEADER__INIT;
    g_autoptr(GByteArray) head = g_byte_array_set_size(g_byte_array_new(), 4);

    cell_block_meta.has_length = TRUE;
    cell_block_meta.length = cells.length;
    call.call_id = self->id = self->id % G_MAXINT32 + 1;
    call.method_name = (char *)method;
    call.request_param = TRUE;
    call.cell_block_meta = cells.length > 0 ? &cell_block_meta : NULL;
    call.timeout = MIN(self->timeout / DRV_MS, G_MAXINT32);
    drv_message_append(head, &call);
    drv_message_append(head, request);
    drv_store_be32(head->data, head->len - 4 + cells.length);

    struct iovec parts[] = {{head->data, head->len}, {(void *)cells.data, cells.length}};
    self->is_busy = TRUE;
    return drv_proceed(error) && drv_socket_writev(self->socket, parts, cells.length > 0 ? 2 : 1, error);
}

static gboolean begin_frame(DrvHbaseConnection *self, GError **error)
{
    guint8 prefix[4];

    if (!drv_socket_read(self->socket, prefix, sizeof prefix, error))
        return FALSE;
    self->length = drv_load_be32(prefix);
    self->arrived = self->taken = 0;
    return (self->length > 0 && self->length <= MAX_REPLY) ||
           drv_fail(error, DRV_ERROR_MALFORMED, "%s announced a reply of %" G_GSIZE_FORMAT " bytes; is it HBase?",
                    drv_socket_peer(self->socket), self->length);
}

/* Until `count` bytes that have not been taken are there, or all of the frame. Memory grows with the bytes that arrive,
 * not with those that are announced. */
static gboolean read_frame(DrvHbaseConnection *self, guint64 count, GError **error)
{
    for (gsize end = MIN(self->taken + count, self->length); self->arrived < end;) {
        gsize step = MIN(end - self->arrived, FRAME_STEP);
        if (self->arrived + step > self->capacity) {
            self->capacity = self->arrived + step + step / 8;
            self->frame = g_realloc(self->frame, self->capacity);
        }
        if (!drv_socket_read(self->socket, self->frame + self->arrived, step, error))
            return FALSE;
        self->arrived += step;
    }
    return TRUE;
}

/* The frame's next message, which follows its length. */
static gpointer read_message(DrvHbaseConnection *self, const ProtobufCMessageDescriptor *type, GError **error)
{
    guint64 length = 0;

    if (!read_frame(self, MAX_VARINT, error))
        return NULL;
    for (gsize i = 0; i < MAX_VARINT && self->taken + i < self->arrived; i++) {
        length |= (guint64)(self->frame[self->taken + i] & 127) << (7 * i);
        if (self->frame[self->taken + i] < 128)
            break;
    }
    if (!read_frame(self, MAX_VARINT + length, error))
        return NULL;
    DrvSlice rest = {self->frame + self->taken, self->arrived - self->taken};
    gpointer message = drv_message_take(type, &rest.data, &rest.length, error);
    self->taken = self->arrived - rest.length;
    return message;
}

/* An exception that answers no call is about the connection, which stays busy and so is not used again. */
static gboolean accept_response(DrvHbaseConnection *self, const Hbase__ResponseHeader *header, GError **error)
{
    const Hbase__ExceptionResponse *exception = header->exception;

    if (exception) {
        self->is_busy = header->call_id != self->id || self->arrived < self->length;
        return drv_hbase_translate(exception->exception_class_name ?: "an exception",
                                   drv_slice_of_text(exception->stack_trace ?: ""), exception->do_not_retry, error);
    }
    return header->call_id == self->id ||
           drv_fail(error, DRV_ERROR_MALFORMED, "%s answered a call that we did not make",
                    drv_socket_peer(self->socket));
}

gpointer drv_hbase_receive_message(DrvHbaseConnection *self, const ProtobufCMessageDescriptor *type, gsize *cell_bytes,
                                   GError **error)
{
    if (!begin_frame(self, error))
        return NULL;
    DRV_AUTO_MESSAGE Hbase__ResponseHeader *header = read_message(self, &hbase__response_header__descriptor, error);
    if (!header || !accept_response(self, header, error))
        return NULL;
    DRV_AUTO_MESSAGE ProtobufCMessage *reply = read_message(self, type, error);
    *cell_bytes = self->length - self->taken;
    if (reply && *cell_bytes != (header->cell_block_meta ? header->cell_block_meta->length : 0))
        return drv_fail_null(error, DRV_ERROR_MALFORMED, "%s sent cells of another length than it announced",
                             drv_socket_peer(self->socket));
    return g_steal_pointer(&reply);
}

gboolean drv_hbase_receive_cells(DrvHbaseConnection *self, DrvSlice *cells, GError **error)
{
    if (!read_frame(self, self->length, error))
        return FALSE;
    self->is_busy = FALSE;
    if (cells)
        *cells = (DrvSlice){self->frame + self->taken, self->length - self->taken};
    return TRUE;
}

gpointer drv_hbase_receive(DrvHbaseConnection *self, const ProtobufCMessageDescriptor *type, DrvSlice *cells,
                           GError **error)
{
    DRV_AUTO_MESSAGE ProtobufCMessage *reply = drv_hbase_receive_message(self, type, &(gsize){0}, error);

    return reply && drv_hbase_receive_cells(self, cells, error) ? g_steal_pointer(&reply) : NULL;
}

gboolean drv_hbase_connection_make_idle(DrvHbaseConnection *self)
{
    g_clear_pointer(&self->frame, g_free);
    self->capacity = 0;
    return !self->is_busy && !drv_socket_is_readable(self->socket);
}
