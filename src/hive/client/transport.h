/* hive/client/transport.h: Thrift calls, one at a time, over a bare socket, SASL frames, or HTTP. */
#pragma once
#include "base/socket.h"
#include "hadoop/security/kerberos.h"
#include "hive/client/thrift.h"

typedef struct DrvThriftTransport DrvThriftTransport; /* one thread at a time */

/* Takes the socket. */
DrvThriftTransport *drv_transport_new(DrvSocket *socket);

/* Signs in with SASL PLAIN, before the first call. DRV_ERROR_DENIED if the server refuses. */
gboolean drv_transport_sign_in(DrvThriftTransport *self, const char *user, const char *password, GError **error);

/* The same with GSSAPI; see drv_sasl_new_kerberos(). */
gboolean drv_transport_sign_in_kerberos(DrvThriftTransport *self, const DrvIdentity *identity, const char *server,
                                        DrvQop accepted, const char *setting, GError **error);

/* `authorities` is a PEM file for https, or NULL. */
DrvThriftTransport *drv_transport_new_http(const char *url, const char *authorities, gint64 timeout);

/* What each request over HTTP proves itself with. `identity` must outlive `self`. */
void drv_transport_send_password(DrvThriftTransport *self, const char *user, const char *password);
void drv_transport_send_name(DrvThriftTransport *self, const char *user); /* a metastore takes it on trust */
void drv_transport_send_tickets(DrvThriftTransport *self, const DrvIdentity *identity, const char *server);
void drv_transport_free(DrvThriftTransport *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvThriftTransport, drv_transport_free)

/* Whether a call has failed half way, or the server has hung up since the last one. */
gboolean drv_transport_is_broken(DrvThriftTransport *self);

/* Takes `arguments`. The reply has the result in field 0, or a declared exception in another. A method that the server
 * lacks gives DRV_ERROR_UNSUPPORTED. */
DrvThrift *drv_transport_call(DrvThriftTransport *self, const char *method, DrvThrift *arguments, GError **error);

/* A server's message as one line, without its stack trace. */
char *drv_transport_brief(const char *message);
