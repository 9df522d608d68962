/* base/tls.h: the client's side of TLS 1.2 or later on a socket. */
#pragma once
#include "base/socket.h"

typedef struct {
    const char *authorities; /* a PEM file; NULL: the system's */
    const char *own_key;     /* a PEM file with the client's key and its chain of certificates, or NULL */
    gboolean accepts_any_host;
} DrvTlsSettings;

/* Shakes hands, and protects all later bytes. The server's certificate must be for `host`, a name or an address, and
 * come from one of the authorities, or else the error is DRV_ERROR_DENIED.
 * Afterwards the socket is for one thread at a time. */
gboolean drv_tls_start(DrvSocket *socket, const char *host, const DrvTlsSettings *settings, GError **error);
