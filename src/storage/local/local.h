/* storage/local/local.h: this machine's file systems. */
#pragma once
#include "storage/storage.h"

DrvStorage *drv_local_new(void);

/* An absolute path to the same place. ".." is resolved as the kernel would, through symbolic links. */
char *drv_local_absolute(const char *path);
