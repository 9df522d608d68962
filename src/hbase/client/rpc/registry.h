/* hbase/client/rpc/registry.h: what a cluster tells a new client, through ZooKeeper or through the RPC registry. */
#pragma once
#include "hbase/client/rpc/cluster.h"

#define DRV_HBASE_META_REGION "hbase:meta,,1"

/* Each is one attempt, and gives "host:port". */
char *drv_hbase_find_meta(DrvHbase *self, GError **error);
char *drv_hbase_find_master(DrvHbase *self, GError **error);

/* One attempt at where HBase 1 keeps the state of a table. NULL without an error if it has noted none. */
Hbase__TableState *drv_hbase_read_table_node(DrvHbase *self, const char *table, GError **error);

/* For the first contact: it gives up soon, since a cluster that has never answered is most likely misconfigured. */
char *drv_hbase_cluster_id(DrvHbase *self, GError **error);

/* The message in one of HBase's ZooKeeper nodes. */
gpointer drv_hbase_unpack_node(const ProtobufCMessageDescriptor *type, DrvSlice node, GError **error);

/* The message behind the four bytes with which HBase marks a stored one. */
gpointer drv_hbase_unpack_stored(const ProtobufCMessageDescriptor *type, DrvSlice stored, GError **error);
