#include "hadoop/zookeeper_session.h"

#include "base/bytes.h"
#include "hadoop/message.h"

#define SESSION_MS 30000
#define PASSWORD_BYTES 16
#define CALL_ID 1     /* one call is under way at a time */
#define REPLY_HEAD 16 /* the call's id, the latest transaction, and a code */
#define MAX_ROUNDS 8

enum { GET_DATA = 4, GET_CHILDREN = 8, SASL = 102, CLOSE = -11 };
enum { BAD_ARGUMENTS = -8, NO_NODE = -101, NO_ACCESS = -102, LOGIN_FAILED = -115, LOGIN_REQUIRED = -124 };

static gboolean take_number(DrvInput *input, gint32 *number)
{
    if (input->length < 4)
        return FALSE;
    *number = (gint32)drv_load_be32(input->bytes);
    *input = (DrvInput){input->bytes + 4, input->length - 4};
    return TRUE;
}

/* A negative length stands for none. */
static gboolean take_bytes(DrvInput *input, DrvInput *bytes)
{
    gint32 length = 0;

    if (!take_number(input, &length) || (gsize)MAX(length, 0) > input->length)
        return FALSE;
    *bytes = (DrvInput){input->bytes, MAX(length, 0)};
    *input = (DrvInput){input->bytes + bytes->length, input->length - bytes->length};
    return TRUE;
}

static gboolean fail_damaged(const DrvSocket *socket, GError **error)
{
    return drv_fail(error, DRV_ERROR_MALFORMED, "%s sent a damaged reply; is it ZooKeeper?", drv_socket_peer(socket));
}

static gboolean send_frame(DrvSocket *socket, const GByteArray *body, GError **error)
{
    g_autoptr(GByteArray) frame = g_byte_array_new();

    drv_append_counted(frame, body->data, body->len);
    return drv_socket_write(socket, frame->data, frame->len, error);
}

static GByteArray *exchange(DrvSocket *socket, const GByteArray *body, GError **error)
{
    return send_frame(socket, body, error) ? drv_frame_read(socket, drv_socket_read, error) : NULL;
}

static GByteArray *request_new(gint32 operation)
{
    GByteArray *request = g_byte_array_new();

    drv_append_be(request, 4, CALL_ID);
    drv_append_be(request, 4, operation);
    return request;
}

/* `path` is NULL for a step of the login. */
static gboolean accept_code(const DrvSocket *socket, gint32 code, const char *path, GError **error)
{
    const char *peer = drv_socket_peer(socket);

    if (code == 0)
        return TRUE;
    if (!path)
        return drv_fail(error, DRV_ERROR_DENIED, "the login is refused");
    if (code == NO_NODE)
        return drv_fail(error, DRV_ERROR_NOT_FOUND, "ZooKeeper at %s has no node %s", peer, path);
    if (code == NO_ACCESS)
        return drv_fail(error, DRV_ERROR_DENIED, "ZooKeeper at %s does not let us read %s", peer, path);
    if (code == LOGIN_REQUIRED || code == LOGIN_FAILED)
        return drv_fail(error, DRV_ERROR_DENIED, "ZooKeeper at %s demands a login", peer);
    if (code == BAD_ARGUMENTS)
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a ZooKeeper path", path);
    return drv_fail(error, DRV_ERROR_TRANSIENT, "%s reports error %d", peer, code);
}

/* The reply, less its head. */
static GByteArray *call(DrvSocket *socket, const GByteArray *request, const char *path, GError **error)
{
    g_autoptr(GByteArray) reply = exchange(socket, request, error);

    if (!reply)
        return NULL;
    if (reply->len < REPLY_HEAD || drv_load_be32(reply->data) != CALL_ID)
        fail_damaged(socket, error);
    else if (accept_code(socket, (gint32)drv_load_be32(reply->data + REPLY_HEAD - 4), path, error))
        return g_byte_array_remove_range(g_steal_pointer(&reply), 0, REPLY_HEAD);
    return NULL;
}

static GByteArray *call_on_node(DrvSocket *socket, gint32 operation, const char *path, GError **error)
{
    g_autoptr(GByteArray) request = request_new(operation);

    drv_append_counted(request, path, strlen(path));
    g_byte_array_append(request, &(guint8){FALSE}, 1); /* no watch */
    return call(socket, request, path, error);
}

gboolean drv_zookeeper_session_begin(DrvSocket *socket, GError **error)
{
    static const guint8 zeros[PASSWORD_BYTES];
    g_autoptr(GByteArray) request = g_byte_array_new();

    g_byte_array_append(request, zeros, 4 + 8); /* the protocol's version, and the last transaction seen */
    drv_append_be(request, 4, SESSION_MS);
    g_byte_array_append(request, zeros, 8); /* no earlier session */
    drv_append_counted(request, zeros, PASSWORD_BYTES);
    g_byte_array_append(request, zeros, 1); /* a member that is cut off from the others will not do */

    g_autoptr(GByteArray) reply = exchange(socket, request, error);
    return reply && ((reply->len >= 8 && drv_load_be32(reply->data) == 0) || fail_damaged(socket, error));
}

static GByteArray *send_token(DrvSocket *socket, const GByteArray *token, GError **error)
{
    g_autoptr(GByteArray) request = request_new(SASL);

    drv_append_counted(request, token->data, token->len);
    return call(socket, request, NULL, error);
}

gboolean drv_zookeeper_session_log_in(DrvSocket *socket, DrvSasl *sasl, GError **error)
{
    g_autoptr(GByteArray) reply = NULL;
    DrvInput challenge = {0};

    for (guint round = 0; round < MAX_ROUNDS; round++) {
        g_autoptr(GByteArray) token = drv_sasl_step(sasl, challenge, error);
        g_clear_pointer(&reply, g_byte_array_unref);
        reply = token ? send_token(socket, token, error) : NULL;
        if (!reply || sasl->is_complete)
            return reply != NULL;
        if (!take_bytes(&(DrvInput){reply->data, reply->len}, &challenge))
            break;
    }
    return fail_damaged(socket, error);
}

void drv_zookeeper_session_end(DrvSocket *socket)
{
    g_autoptr(GByteArray) request = request_new(CLOSE);

    send_frame(socket, request, NULL);
    drv_socket_free(socket);
}

gpointer drv_zookeeper_session_read(DrvSocket *socket, const char *path, GError **error)
{
    g_autoptr(GByteArray) reply = call_on_node(socket, GET_DATA, path, error);
    DrvInput data = {0};

    if (!reply || !(take_bytes(&(DrvInput){reply->data, reply->len}, &data) || fail_damaged(socket, error)))
        return NULL;
    return g_bytes_new(data.bytes, data.length);
}

gpointer drv_zookeeper_session_list(DrvSocket *socket, const char *path, GError **error)
{
    g_autoptr(GByteArray) reply = call_on_node(socket, GET_CHILDREN, path, error);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    gint32 count = 0;

    if (!reply)
        return NULL;
    DrvInput rest = {reply->data, reply->len}, name;
    gboolean has_count = take_number(&rest, &count);
    for (; count > 0 && take_bytes(&rest, &name); count--) {
        g_autofree char *text = g_strndup((const char *)name.bytes, name.length);
        g_strv_builder_add(names, text);
    }
    return (has_count && count <= 0) || fail_damaged(socket, error) ? g_strv_builder_end(names) : NULL;
}
