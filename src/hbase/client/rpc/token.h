/* hbase/client/rpc/token.h: the delegation token with which a task on YARN logs in, having no Kerberos ticket. */
#pragma once
#include "hbase/client/rpc/cluster.h"

/* Its text for DRV_HBASE_TOKEN_KEY. HBase can neither renew nor cancel it. */
char *drv_hbase_fetch_token(DrvHbase *hbase, GError **error);
