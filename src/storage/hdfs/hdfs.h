/* storage/hdfs/hdfs.h: HDFS over its own protocols. */
#pragma once
#include "hadoop/conf.h"
#include "storage/storage.h"

#define DRV_HDFS_PART_SIZE ((guint64)128 * 1024 * 1024)

/* `authority` is a name service, or a NameNode's host with or without its port. `conf` is not kept. */
DrvStorage *drv_hdfs_new(const char *authority, DrvConf *conf, GError **error);
