/* storage/object/s3.h: one bucket of Amazon S3, of a store that speaks its protocol, or of Alibaba OSS. */
#pragma once
#include "hadoop/conf.h"
#include "storage/storage.h"

/* The scheme "oss" selects OSS, whose `bucket` may go on with a dot and the endpoint. `conf` is not kept. */
DrvStorage *drv_s3_new(const char *scheme, const char *bucket, DrvConf *conf, GError **error);
