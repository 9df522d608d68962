/* storage/hdfs/exception.h: what each of the NameNode's Java exceptions means for us. */
#pragma once
#include "hadoop/rpc.h"

typedef enum {
    DRV_REMEDY_NONE,     /* the call has failed */
    DRV_REMEDY_WAIT,     /* send it to the same NameNode a little later */
    DRV_REMEDY_FAILOVER, /* send it to the next NameNode */
} DrvRemedy;

/* Sets `error` to the exception's meaning, without its stack trace. */
DrvRemedy drv_hdfs_translate(const DrvRemoteException *exception, GError **error);
