/* storage/hdfs/viewfs.h: a client-side mount table over HDFS clusters. */
#pragma once
#include "hadoop/conf.h"
#include "storage/storage.h"

/* `table` is the NAME of fs.viewfs.mounttable.NAME; "" is the default one. `conf` is not kept. */
DrvStorage *drv_viewfs_new(const char *table, DrvConf *conf, GError **error);
