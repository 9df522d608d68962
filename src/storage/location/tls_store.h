/* storage/location/tls_store.h: the trust stores and key stores that a configuration names. */
#pragma once
#include "hadoop/conf.h"
#include "hadoop/security/pem_file.h"

/* `*store` stays NULL if `path_key` is unset. The password may be in one of Hadoop's credential stores. */
gboolean drv_tls_store_load(DrvPemFile **store, DrvConf *conf, const char *path_key, const char *password_key,
                            GError **error);
