/* backup/files/index_storage.h: an index as a store that can only be read, so that the copy engine restores, verifies
 * and prunes. Its files have the paths of their stored bytes, and the names and attributes of their rows. */
#pragma once
#include "backup/files/index.h"
#include "backup/files/repository.h"

/* Opens `path` of the index. The result borrows both arguments. */
DrvLocation drv_index_storage_open(const DrvFileBackups *backups, DrvFileIndex *index, const char *path);

/* The directory `path` of the index as the root of a store, for which `url` stands in messages. Here files have their
 * own paths too, so only this process can read them. */
DrvStorage *drv_index_storage_mount(const DrvFileBackups *backups, DrvFileIndex *index, const char *path,
                                    const char *url);
