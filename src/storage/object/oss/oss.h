/* storage/object/oss/oss.h: Alibaba OSS, with the settings of hadoop-aliyun and of Jindo. */
#pragma once
#include "storage/object/xml_api/xml_api.h"

extern const DrvObjectProvider drv_oss_provider;

/* `authority` is the bucket, which may go on with a dot and the endpoint. */
gboolean drv_oss_configure(DrvBucket *self, const char *authority, GError **error);
