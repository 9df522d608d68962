/* hive/copier.h: any number of files and trees, handed to the copy engine in batches. */
#pragma once
#include "hive/job.h"

typedef struct DrvCopier DrvCopier;

/* Everything goes under `root`. What an earlier run has put there already is not copied again. */
DrvCopier *drv_copier_new(DrvHiveJob *job, DrvStorage *to, const char *root);
void drv_copier_free(DrvCopier *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvCopier, drv_copier_free)

/* Either may run the engine, and fails if any file does. */
gboolean drv_copier_add(DrvCopier *self, DrvStorage *from, const char *source, const char *relative, GError **error);
gboolean drv_copier_flush(DrvCopier *self, GError **error);

/* One directory's contents into another. */
gboolean drv_copy_tree(DrvHiveJob *job, DrvLocation source, DrvLocation destination, GError **error);
