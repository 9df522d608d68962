/* storage/location/credential_store.h: the credential stores that a configuration names. */
#pragma once
#include "hadoop/conf.h"

/* Reads the stores in a list such as hadoop.security.credential.provider.path. `conf` keeps what they hold, so that
 * each is read once, and not again by a task on YARN. */
gboolean drv_credential_stores_load(DrvConf *conf, char *const *providers, GError **error);

/* As Hadoop's getPassword(): the secret in the first of those stores that has it, or else the value in `conf`. */
const char *drv_credential_stores_get(DrvConf *conf, char *const *providers, const char *alias);
