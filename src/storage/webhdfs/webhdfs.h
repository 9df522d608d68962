/* storage/webhdfs/webhdfs.h: HDFS over HTTP: a NameNode's WebHDFS, HttpFS, or either behind Knox. */
#pragma once
#include "hadoop/conf.h"
#include "storage/storage.h"

/* `authority` is a name service, or a host with or without its HTTP port. */
DrvStorage *drv_webhdfs_new(const char *authority, DrvConf *conf, GError **error);
DrvStorage *drv_swebhdfs_new(const char *authority, DrvConf *conf, GError **error);
