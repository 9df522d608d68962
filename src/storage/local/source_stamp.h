/* storage/local/source_stamp.h: the stamp of storage/metadata.h, where the file system has extended attributes. */
#pragma once
#include "storage/storage.h"

void drv_local_set_source_stamp(int fd, const DrvWriteSpec *spec);
char *drv_local_source_stamp(DrvStorage *storage, const DrvEntry *entry);
