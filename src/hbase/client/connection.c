#include "hbase/client/connection.h"

#include "base/bytes.h"
#include "base/context.h"
#include "base/units.h"
#include "hbase/client/exception.h"

#define CODEC "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags"
#define MAX_REPLY (512 * DRV_MIB)
#define FRAME_STEP (16 * DRV_MIB)

struct DrvHbaseConnection {
    DrvSocket *socket;
    gint64 timeout;
    guint32 id;
    gboolean is_busy; /* a call is under way, or was cut off */
    guint8 *frame;
    gsize capacity;
};

static gboolean greet(DrvHbaseConnection *self, const char *service, const char *user_name, GError **error)
{
    Hbase__Text user = HBASE__TEXT__INIT;
    Hbase__Release release = HBASE__RELEASE__INIT;
    Hbase__Greeting greeting = HBASE__GREETING__INIT;

    user.text = (char *)user_name;
    /* The server chooses its exceptions by the release that a client claims. */
    release.name = "2.6.0";
    release.major = 2;
    release.minor = 6;
    release.url = release.builder = release.date = release.checksum = "";
    release.revision = "drover " DROVER_VERSION;
    greeting.user = user_name ? &user : NULL;
    greeting.service = (char *)service;
    greeting.codec = CODEC;
    greeting.release = &release;

    gsize length = hbase__greeting__get_packed_size(&greeting);
    g_autofree guint8 *bytes = g_malloc(4 + length);
    drv_store_be32(bytes, length);
    hbase__greeting__pack(&greeting, bytes + 4);
    return drv_socket_write(self->socket, bytes, 4 + length, error);
}

DrvHbaseConnection *drv_hbase_connection_new(DrvSocket *socket, const char *service, const char *user, gint64 timeout,
                                             GError **error)
{
    g_autoptr(DrvHbaseConnection) self = g_new0(DrvHbaseConnection, 1);

    self->socket = socket;
    self->timeout = timeout;
    return greet(self, service, user, error) ? g_steal_pointer(&self) : NULL;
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
    Hbase__Number cell_bytes = HBASE__NUMBER__INIT;
    Hbase__Call call = HBASE__CALL__INIT;
    g_autoptr(GByteArray) head = g_byte_array_set_size(g_byte_array_new(), 4);

    cell_bytes.has_value = TRUE;
    cell_bytes.value = cells.length;
    call.id = self->id = self->id % G_MAXINT32 + 1;
    call.method = (char *)method;
    call.has_request = TRUE;
    call.cell_bytes = cells.length > 0 ? &cell_bytes : NULL;
    call.timeout_ms = MIN(self->timeout / DRV_MS, G_MAXINT32);
    drv_message_append(head, &call);
    drv_message_append(head, request);
    drv_store_be32(head->data, head->len - 4 + cells.length);

    struct iovec parts[] = {{head->data, head->len}, {(void *)cells.data, cells.length}};
    self->is_busy = TRUE;
    return drv_proceed(error) && drv_socket_writev(self->socket, parts, cells.length > 0 ? 2 : 1, error);
}

static gboolean read_frame(DrvHbaseConnection *self, DrvSlice *frame, GError **error)
{
    guint8 prefix[4];

    if (!drv_socket_read(self->socket, prefix, sizeof prefix, error))
        return FALSE;
    gsize length = drv_load_be32(prefix);
    if (length == 0 || length > MAX_REPLY)
        return drv_fail(error, DRV_ERROR_MALFORMED, "%s announced a reply of %" G_GSIZE_FORMAT " bytes; is it HBase?",
                        drv_socket_peer(self->socket), length);
    /* Memory grows with the bytes that arrive, not with those that are announced. */
    for (gsize done = 0, step = 0; done < length; done += step) {
        step = MIN(length - done, FRAME_STEP);
        if (done + step > self->capacity) {
            self->capacity = done + step + step / 8;
            self->frame = g_realloc(self->frame, self->capacity);
        }
        if (!drv_socket_read(self->socket, self->frame + done, step, error))
            return FALSE;
    }
    *frame = (DrvSlice){self->frame, length};
    return TRUE;
}

/* An exception that answers no call is about the connection, which stays busy and so is not used again. */
static gboolean accept_outcome(DrvHbaseConnection *self, const Hbase__Outcome *outcome, GError **error)
{
    const Hbase__Thrown *thrown = outcome->thrown;

    self->is_busy = outcome->id != self->id;
    if (thrown)
        return drv_hbase_translate(thrown->class_name ?: "an exception", drv_slice_of_text(thrown->trace ?: ""),
                                   thrown->is_final, error);
    return !self->is_busy || drv_fail(error, DRV_ERROR_MALFORMED, "%s answered a call that we did not make",
                                      drv_socket_peer(self->socket));
}

gpointer drv_hbase_receive(DrvHbaseConnection *self, const ProtobufCMessageDescriptor *type, DrvSlice *cells,
                           GError **error)
{
    DrvSlice rest = {0};

    if (!read_frame(self, &rest, error))
        return NULL;
    DRV_AUTO_MESSAGE Hbase__Outcome *outcome =
        drv_message_take(&hbase__outcome__descriptor, &rest.data, &rest.length, error);
    if (!outcome || !accept_outcome(self, outcome, error))
        return NULL;
    DRV_AUTO_MESSAGE ProtobufCMessage *reply = drv_message_take(type, &rest.data, &rest.length, error);
    if (reply && rest.length != (outcome->cell_bytes ? outcome->cell_bytes->value : 0)) {
        drv_error_set(error, DRV_ERROR_MALFORMED, "%s sent cells of another length than it announced",
                      drv_socket_peer(self->socket));
        return NULL;
    }
    if (cells)
        *cells = rest;
    return g_steal_pointer(&reply);
}

gboolean drv_hbase_connection_make_idle(DrvHbaseConnection *self)
{
    g_clear_pointer(&self->frame, g_free);
    self->capacity = 0;
    return !self->is_busy && !drv_socket_is_readable(self->socket);
}
