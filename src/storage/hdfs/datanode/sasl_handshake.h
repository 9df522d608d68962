/* storage/hdfs/datanode/sasl_handshake.h: the SASL exchange that starts a connection to a secure DataNode. */
#pragma once
#include "storage/hdfs/namenode/client.h"

typedef struct DrvHandshake DrvHandshake; /* may be shared between threads */

/* `namenode` must outlive the result. */
DrvHandshake *drv_handshake_new(DrvNameNode *namenode, DrvConf *conf, GError **error);
void drv_handshake_free(DrvHandshake *self);

/* The cluster has dfs.encrypt.data.transfer. */
void drv_handshake_expect_encryption(DrvHandshake *self);

/* Whether a connection to that port starts with one. */
gboolean drv_handshake_is_needed(const DrvHandshake *self, guint port);

/* Leaves the socket protected. `token` is the block's. */
gboolean drv_handshake_run(DrvHandshake *self, DrvSocket *socket, ProtobufCBinaryData token, GError **error);
