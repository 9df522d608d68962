/* storage/location/credential_store.h: the credential stores that a configuration names. */
#pragma once
#include "hadoop/conf.h"

/* Makes each secret of theirs a value of `conf`, over any other, as in Hadoop. A second call does nothing. */
gboolean drv_credential_stores_load(DrvConf *conf, GError **error);
