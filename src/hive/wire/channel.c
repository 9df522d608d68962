#include "hive/wire/channel.h"

#include "base/bytes.h"
#include "base/context.h"
#include "base/http.h"

#define VERSION_1 0x80010000U
#define UNKNOWN_METHOD 1
#define MAX_SASL_MESSAGE 4096
#define MAX_BRIEF 600
#define CONNECT_TIMEOUT (20 * DRV_SECOND)

enum { CALL = 1, REPLY, EXCEPTION };
enum { SASL_START = 1, SASL_OK, SASL_BAD, SASL_ERROR, SASL_COMPLETE };

struct DrvChannel {
    DrvSocket *socket;
    gboolean is_framed, is_broken;
    guint32 frame_left, sequence;

    DrvHttp *http;
    char *url, *authorization, *cookie;
};

DrvChannel *drv_channel_new(DrvSocket *socket)
{
    DrvChannel *self = g_new0(DrvChannel, 1);

    self->socket = socket;
    return self;
}

DrvChannel *drv_channel_new_http(const char *url, const char *user, const char *password, gint64 timeout)
{
    DrvChannel *self = g_new0(DrvChannel, 1);
    g_autofree char *pair = g_strconcat(user, ":", password, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));

    self->http = drv_http_new(&(DrvHttpSettings){.connect_timeout = CONNECT_TIMEOUT, .timeout = timeout, .proxy = ""});
    self->url = g_strdup(url);
    self->authorization = g_strconcat("Basic ", encoded, NULL);
    return self;
}

void drv_channel_free(DrvChannel *self)
{
    g_clear_pointer(&self->socket, drv_socket_free);
    g_clear_pointer(&self->http, drv_http_free);
    g_free(self->url);
    g_free(self->authorization);
    g_free(self->cookie);
    g_free(self);
}

gboolean drv_channel_is_broken(DrvChannel *self)
{
    return self->is_broken || (self->socket && drv_socket_is_readable(self->socket));
}

char *drv_channel_brief(const char *message)
{
    return g_strndup(message, MIN(strcspn(message, "\r\n"), MAX_BRIEF));
}

static void append_be32(GByteArray *out, guint32 value)
{
    guint8 bytes[4];

    drv_store_be32(bytes, value);
    g_byte_array_append(out, bytes, sizeof bytes);
}

static void append_counted(GByteArray *out, const char *bytes, gsize length)
{
    append_be32(out, length);
    g_byte_array_append(out, (const guint8 *)bytes, length);
}

gboolean drv_channel_sign_in(DrvChannel *self, const char *user, const char *password, GError **error)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    g_autofree char *secret = g_strdup_printf("%c%s%c%s", 0, user, 0, password);
    guint8 header[5];
    char text[MAX_SASL_MESSAGE + 1] = {0};

    g_byte_array_append(out, &(guint8){SASL_START}, 1);
    append_counted(out, "PLAIN", strlen("PLAIN"));
    g_byte_array_append(out, &(guint8){SASL_COMPLETE}, 1);
    append_counted(out, secret, strlen(user) + strlen(password) + 2);
    if (!drv_socket_write(self->socket, out->data, out->len, error) ||
        !drv_socket_read(self->socket, header, sizeof header, error))
        return FALSE;
    guint32 length = drv_load_be32(header + 1);
    if (header[0] < SASL_BAD || header[0] > SASL_COMPLETE || length > MAX_SASL_MESSAGE)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the answer is not SASL");
    if (length > 0 && !drv_socket_read(self->socket, text, length, error))
        return FALSE;
    self->is_framed = TRUE;
    return header[0] == SASL_COMPLETE || drv_fail(error, DRV_ERROR_DENIED, "it refuses the sign-in: %s", text);
}

static gboolean read_socket(gpointer data, void *bytes, gsize length, GError **error)
{
    DrvChannel *self = data;
    guint8 header[4];

    if (!self->is_framed)
        return drv_socket_read(self->socket, bytes, length, error);
    for (gsize done = 0; done < length;) {
        if (self->frame_left == 0) {
            if (!drv_socket_read(self->socket, header, sizeof header, error))
                return FALSE;
            self->frame_left = drv_load_be32(header);
        }
        gsize step = MIN(length - done, self->frame_left);
        if (step == 0)
            return drv_fail(error, DRV_ERROR_MALFORMED, "a SASL frame is empty");
        if (!drv_socket_read(self->socket, (guint8 *)bytes + done, step, error))
            return FALSE;
        self->frame_left -= step;
        done += step;
    }
    return TRUE;
}

static DrvThrift *read_reply(DrvChannel *self, DrvThriftInput *input, const char *method, GError **error)
{
    guint8 word[4];

    if (!input->read(input->data, word, sizeof word, error))
        return NULL;
    guint32 kind = drv_load_be32(word) ^ VERSION_1;
    if (kind != REPLY && kind != EXCEPTION) {
        drv_error_set(error, DRV_ERROR_MALFORMED, "the answer is not in Thrift's binary protocol");
        return NULL;
    }
    g_autoptr(DrvThrift) name = drv_thrift_decode(input, DRV_THRIFT_STRING, error);
    if (!name || !input->read(input->data, word, sizeof word, error))
        return NULL;
    if (drv_load_be32(word) != self->sequence || !g_str_equal(name->bytes, method)) {
        drv_error_set(error, DRV_ERROR_MALFORMED, "the answer belongs to another call");
        return NULL;
    }
    g_autoptr(DrvThrift) reply = drv_thrift_decode(input, DRV_THRIFT_STRUCT, error);
    self->is_broken = !reply;
    if (!reply || kind == REPLY)
        return g_steal_pointer(&reply);
    g_autofree char *message = drv_channel_brief(drv_thrift_get_text(reply, 1) ?: "the server failed");
    drv_error_set(error, drv_thrift_get_number(reply, 2) == UNKNOWN_METHOD ? DRV_ERROR_UNSUPPORTED : DRV_ERROR_FAILED,
                  "%s", message);
    return NULL;
}

static gboolean collect(G_GNUC_UNUSED const DrvHttpReply *reply, const guint8 *bytes, gsize length, gpointer data,
                        GError **error)
{
    GByteArray *body = data;

    if (body->len + length > DRV_THRIFT_ALLOWANCE)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the answer is too large");
    g_byte_array_append(body, bytes, length);
    return TRUE;
}

static gboolean post(DrvChannel *self, const GByteArray *message, GByteArray *body, GError **error)
{
    g_autoptr(GPtrArray) headers = drv_pairs_new();

    drv_pairs_add(headers, "Content-Type", "application/x-thrift");
    drv_pairs_add(headers, "Authorization", self->authorization);
    drv_pairs_add(headers, "Cookie", self->cookie);
    drv_pairs_add(headers, "X-XSRF-HEADER", "true");
    drv_pairs_add(headers, "X-CSRF-TOKEN", "true");
    const DrvHttpRequest request = {.method = "POST",
                                    .url = self->url,
                                    .headers = headers,
                                    .body = {.data = message->data, .length = message->len},
                                    .receive = collect,
                                    .data = body};
    g_autoptr(DrvHttpReply) reply = drv_http_send(self->http, &request, error);
    if (!reply)
        return FALSE;
    if (reply->status != 200)
        return drv_fail(error, reply->status == 401 || reply->status == 403 ? DRV_ERROR_DENIED : DRV_ERROR_FAILED,
                        "it answers with HTTP status %ld", reply->status);
    const char *cookie = drv_http_header(reply, "set-cookie");
    if (cookie) {
        g_free(self->cookie);
        self->cookie = g_strndup(cookie, strcspn(cookie, ";\r\n"));
    }
    return TRUE;
}

static DrvThrift *call_over_http(DrvChannel *self, const char *method, const GByteArray *message, GError **error)
{
    g_autoptr(GByteArray) body = g_byte_array_new();

    if (!post(self, message, body, error))
        return NULL;
    DrvThriftBytes source = {body->data, body->len};
    return read_reply(self, &(DrvThriftInput){drv_thrift_read_bytes, &source, DRV_THRIFT_ALLOWANCE}, method, error);
}

DrvThrift *drv_channel_call(DrvChannel *self, const char *method, DrvThrift *arguments, GError **error)
{
    g_autoptr(GByteArray) message = g_byte_array_new();

    if (self->is_framed)
        append_be32(message, 0);
    append_be32(message, VERSION_1 | CALL);
    append_counted(message, method, strlen(method));
    append_be32(message, ++self->sequence);
    drv_thrift_encode(arguments, message);
    drv_thrift_free(arguments);
    if (self->is_framed)
        drv_store_be32(message->data, message->len - 4);
    if (self->http)
        return call_over_http(self, method, message, error);
    if (self->is_broken) {
        drv_error_set(error, DRV_ERROR_FAILED, "the connection was lost");
        return NULL;
    }
    self->is_broken = TRUE;
    if (!drv_socket_write(self->socket, message->data, message->len, error))
        return NULL;
    return read_reply(self, &(DrvThriftInput){read_socket, self, DRV_THRIFT_ALLOWANCE}, method, error);
}
