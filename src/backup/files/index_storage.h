/* backup/files/index_storage.h: an index as a store that can only be read, so that the copy engine restores, verifies
 * and prunes. Its files have the paths of their stored bytes, and the names and attributes of their rows. */
#pragma once
#include "backup/files/index.h"
#include "backup/files/repository.h"

/* Opens `path` of the index. The result borrows both arguments. */
DrvLocation drv_index_storage_open(const DrvFileBackups *backups, DrvFileIndex *index, const char *path);
