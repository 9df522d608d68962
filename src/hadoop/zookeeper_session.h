/* hadoop/zookeeper_session.h: ZooKeeper's protocol on one connection. Its C library is packaged without SASL.
 * No pings are sent, so the server ends a session that is left idle. */
#pragma once
#include "hadoop/security/sasl.h"

gboolean drv_zookeeper_session_begin(DrvSocket *socket, GError **error);
gboolean drv_zookeeper_session_log_in(DrvSocket *socket, DrvSasl *sasl, GError **error);

/* Frees `socket`. */
void drv_zookeeper_session_end(DrvSocket *socket);

/* A GBytes and a GStrv. DRV_ERROR_DENIED: the node is protected, or the server serves no one who has not logged in. */
gpointer drv_zookeeper_session_read(DrvSocket *socket, const char *path, GError **error);
gpointer drv_zookeeper_session_list(DrvSocket *socket, const char *path, GError **error);
