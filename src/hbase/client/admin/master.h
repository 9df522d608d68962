/* hbase/client/admin/master.h: calls to the master, which outlast a failover. */
#pragma once
#include "hbase/client/rpc/cluster.h"

gpointer drv_master_call(DrvHbase *hbase, const char *method, const void *request,
                         const ProtobufCMessageDescriptor *reply_type, GError **error);

/* Fails as the procedure did. */
gboolean drv_master_await(DrvHbase *hbase, guint64 procedure, GError **error);

/* A call that starts a procedure, and the wait for that. */
gboolean drv_master_run(DrvHbase *hbase, const char *method, const void *request, GError **error);

/* By a pair of these, the master knows a request that is sent again. */
guint64 drv_master_nonce(void);
