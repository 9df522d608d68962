/* copy/sidecar.h: the attributes that a store cannot hold, kept in its state folder so that they can come back. */
#pragma once
#include "state/writer_lock.h"

typedef struct DrvSidecar DrvSidecar; /* may be shared between threads */

extern const DrvFormat drv_sidecar_format;

DrvSidecar *drv_sidecar_new(void);
void drv_sidecar_free(DrvSidecar *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvSidecar, drv_sidecar_free)

/* Reads the rows for what lies under `root` from its own state folder, or else from the nearest above that has any. */
gboolean drv_sidecar_load(DrvSidecar *self, const DrvEntry *root, GError **error);
gboolean drv_sidecar_is_empty(DrvSidecar *self);

/* The row of a path, for drv_attributes_merge_json(). NULL without an error: it has none, or one for another file. */
json_t *drv_sidecar_get(DrvSidecar *self, const char *path, const DrvEntry *entry, GError **error);

/* NULL `attributes` remove the path's row. */
gboolean drv_sidecar_put(DrvSidecar *self, const char *path, const DrvEntry *entry, const DrvAttributes *attributes,
                         GError **error);

/* Merges what was put into the folder's file, and writes that if it has changed. It takes the folder's lock, unless
 * `lock` is given. */
gboolean drv_sidecar_save(DrvSidecar *self, DrvStateFolder *folder, DrvWriterLock *lock, GError **error);
