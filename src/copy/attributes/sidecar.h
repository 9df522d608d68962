/* copy/attributes/sidecar.h: the attributes that a store cannot hold, kept in its state folder so that they can come
 * back. */
#pragma once
#include "state/writer_lock.h"

typedef struct DrvSidecar DrvSidecar; /* may be shared between threads */

extern const DrvFormat drv_sidecar_format;

DrvSidecar *drv_sidecar_new(void);
void drv_sidecar_free(DrvSidecar *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvSidecar, drv_sidecar_free)

/* Each of the three adds rows, under `path`. Of two rows for one path, the one from the newer file counts.
 * This reads the state folder of `entry`. */
gboolean drv_sidecar_load(DrvSidecar *self, const DrvEntry *entry, const char *path, GError **error);

/* Those of all directories above it too. */
gboolean drv_sidecar_load_with_parents(DrvSidecar *self, const DrvEntry *entry, const char *path, GError **error);

/* A state folder that was met in the directory `path`. */
gboolean drv_sidecar_load_folder(DrvSidecar *self, const DrvEntry *folder, const char *path, GError **error);

/* The file in a state folder. NULL without an error: there is none that we may see. */
DrvEntry *drv_sidecar_find_in(const DrvEntry *folder, GError **error);
gboolean drv_sidecar_is_empty(DrvSidecar *self);

/* The row of a path, for drv_sidecar_merge(). NULL without an error: it has none, or one for another file. */
json_t *drv_sidecar_get(DrvSidecar *self, const char *path, const DrvEntry *entry, GError **error);

/* Sets what the row has, and borrows its strings. */
void drv_sidecar_merge(DrvAttributes *attributes, const json_t *row);

/* NULL `attributes` remove the path's row. */
gboolean drv_sidecar_put(DrvSidecar *self, const char *path, const DrvEntry *entry, const DrvAttributes *attributes,
                         GError **error);

/* Adds the rows of `from` that are chosen, where neither this sidecar nor the file that it is saved to has one. No
 * other thread may use `from` meanwhile. */
typedef gboolean (*DrvSidecarChoice)(const char *path, gpointer data, GError **error);
gboolean drv_sidecar_adopt(DrvSidecar *self, DrvSidecar *from, DrvSidecarChoice chooses, gpointer data, GError **error);

/* Merges what was put, which is of those `kinds`, into the folder's file, and writes that if it has changed. It takes
 * the folder's lock, unless `lock` is given. */
gboolean drv_sidecar_save(DrvSidecar *self, DrvKeep kinds, DrvStateFolder *folder, DrvWriterLock *lock, GError **error);
