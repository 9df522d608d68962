/* yarn/job_archive.h: one archive with all that a node needs to run drover: the portable folder of base/self.h, LZO if
 * this host has it, and the certificates that this host trusts. */
#pragma once
#include "storage/storage.h"

#define DRV_JOB_ARCHIVE_DIR "drover" /* in a task's working directory */
#define DRV_JOB_ARCHIVE_CA_FILE "authorities.pem"

/* The path of the archive in `folder`. It is named by its contents, and made only if it is not there, so that nodes can
 * keep it too. `more` maps further names to local files. */
char *drv_job_archive_provide(DrvStorage *storage, const char *folder, GHashTable *more, GError **error);
