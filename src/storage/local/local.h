/* storage/local/local.h: this machine's file systems. */
#pragma once
#include "storage/storage.h"

DrvStorage *drv_local_new(void);

/* An absolute path to the same place. ".." is resolved as the kernel would, through symbolic links. */
char *drv_local_absolute(const char *path);

/* Where a path lies on its file system, which a bind mount does not change: the device's number and the path on it, as
 * in "8:1/srv/data". The path need not exist. NULL if it is not known. */
char *drv_local_device_path(const char *path);
