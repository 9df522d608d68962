/* backup/files/new_paths.h: the paths that a restore creates in its destination. All else there keeps its attributes.
 *
 * They are saved in the destination's state folder first. After a kill, only that tells a directory that still waits
 * for its attributes from one that was there before. */
#pragma once
#include "copy/spec.h"

typedef struct DrvNewPaths DrvNewPaths; /* may be shared between threads */

/* The id of the point, in the backups with that tag, whose restore has not finished there; or NULL. */
char *drv_new_paths_find_point(DrvStateFolder *folder, const char *tag);

/* What the spec's destination lacks of its source, and what an unfinished restore of that point has saved. If the spec
 * has a lock, they are saved. */
DrvNewPaths *drv_new_paths_find(const DrvCopySpec *spec, DrvStateFolder *folder, const char *tag, const char *id,
                                GError **error);
void drv_new_paths_free(DrvNewPaths *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvNewPaths, drv_new_paths_free)

/* Whether a path is one of them, or lies below one. */
gboolean drv_new_paths_cover(DrvNewPaths *self, const char *path);

/* Once the restore has finished. */
gboolean drv_new_paths_remove(DrvWriterLock *lock, GError **error);
