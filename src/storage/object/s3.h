/* storage/object/s3.h: one bucket of Amazon S3, or of a store that speaks its protocol. */
#pragma once
#include "hadoop/conf.h"
#include "storage/storage.h"

/* `conf` is not kept. */
DrvStorage *drv_s3_new(const char *scheme, const char *bucket, DrvConf *conf, GError **error);
