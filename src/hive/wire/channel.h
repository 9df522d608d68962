/* hive/wire/channel.h: Thrift calls, one at a time, over a bare socket, SASL frames, or HTTP. */
#pragma once
#include "base/socket.h"
#include "hadoop/security/kerberos.h"
#include "hive/wire/thrift.h"

typedef struct DrvChannel DrvChannel; /* one thread at a time */

/* Takes the socket. */
DrvChannel *drv_channel_new(DrvSocket *socket);

/* Signs in with SASL PLAIN, before the first call. DRV_ERROR_DENIED if the server refuses. */
gboolean drv_channel_sign_in(DrvChannel *self, const char *user, const char *password, GError **error);

/* The same with GSSAPI; see drv_sasl_new_kerberos(). */
gboolean drv_channel_sign_in_kerberos(DrvChannel *self, const DrvIdentity *identity, const char *server,
                                      DrvQop accepted, const char *setting, GError **error);

/* `authorities` is a PEM file for https, or NULL. */
DrvChannel *drv_channel_new_http(const char *url, const char *authorities, gint64 timeout);

/* What each request over HTTP proves itself with. `identity` must outlive `self`. */
void drv_channel_send_password(DrvChannel *self, const char *user, const char *password);
void drv_channel_send_tickets(DrvChannel *self, const DrvIdentity *identity, const char *server);
void drv_channel_free(DrvChannel *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvChannel, drv_channel_free)

/* Whether a call has failed half way, or the server has hung up since the last one. */
gboolean drv_channel_is_broken(DrvChannel *self);

/* Takes `arguments`. The reply has the result in field 0, or a declared exception in another. A method that the server
 * lacks gives DRV_ERROR_UNSUPPORTED. */
DrvThrift *drv_channel_call(DrvChannel *self, const char *method, DrvThrift *arguments, GError **error);

/* A server's message as one line, without its stack trace. */
char *drv_channel_brief(const char *message);
