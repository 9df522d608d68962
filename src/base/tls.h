/* base/tls.h: the client's side of TLS 1.2 or later on a socket. */
#pragma once
#include "base/socket.h"

/* Shakes hands, and protects all later bytes. The server's certificate must be for `host`, a name or an address, and
 * come from an authority in the PEM file `authorities` (NULL: the system's), or else the error is DRV_ERROR_DENIED.
 * Afterwards the socket is for one thread at a time. */
gboolean drv_tls_start(DrvSocket *socket, const char *host, const char *authorities, GError **error);
