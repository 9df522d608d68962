/* storage/hdfs/namenode/exception.h: what each of the NameNode's Java exceptions means for us. */
#pragma once
#include "hadoop/rpc.h"

typedef enum {
    DRV_ACTION_FAIL_CALL,  /* the call has failed */
    DRV_ACTION_RETRY_CALL, /* send it to the same NameNode a little later */
    DRV_ACTION_FAIL_OVER,  /* send it to the next NameNode */
} DrvRetryAction;

/* Sets `error` to the exception's meaning, without its stack trace. */
DrvRetryAction drv_hdfs_translate(const DrvRemoteException *exception, GError **error);
