/* storage/local/mounts.h: where a path lies on its file system, which a bind mount does not change. */
#pragma once
#include <glib.h>

/* The device's number and the path on it, as in "8:1/srv/data". The path need not exist. NULL if it is not known. */
char *drv_local_device_path(const char *path);
