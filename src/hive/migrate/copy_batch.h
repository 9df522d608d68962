/* hive/migrate/copy_batch.h: any number of files and trees, handed to the copy engine in batches. */
#pragma once
#include "hive/job.h"

typedef struct DrvCopyBatch DrvCopyBatch;

/* Everything goes under `root`. What an earlier run has put there already is not copied again. */
DrvCopyBatch *drv_copy_batch_new(DrvHiveJob *job, DrvStorage *to, const char *root);
void drv_copy_batch_free(DrvCopyBatch *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvCopyBatch, drv_copy_batch_free)

/* Either may run the engine, and fails if any file does. */
gboolean drv_copy_batch_add(DrvCopyBatch *self, DrvStorage *from, const char *source, const char *relative,
                            GError **error);
gboolean drv_copy_batch_flush(DrvCopyBatch *self, GError **error);

/* One directory's contents into another. */
gboolean drv_hive_copy_tree(DrvHiveJob *job, DrvLocation source, DrvLocation destination, GError **error);
