/* hive/client/settings.h: where the settings and the password for a Hive come from. */
#pragma once
#include "hive/client/server.h"

#define DRV_HIVE_PASSWORD_VARIABLE "DROVER_HIVE_PASSWORD"

/* Adds hive-target directory.xml, if `directory` has one. NULL stands for HIVE_CONF_DIR. */
gboolean drv_hive_load_conf(DrvConf *conf, const char *directory, GError **error);

/* The password is the first line of `password_file` or, if that is NULL, in the variable. It contacts nothing. */
DrvHiveServer *drv_hive_open_server(const char *url, const char *password_file, GError **error);
