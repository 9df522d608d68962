/* backup/files/readers.h: keeps prune away from the points that are being read.
 *
 * A reader takes a lock named after its point and then looks for a prune; a prune takes its lock and then looks for
 * readers. So of two that start together, at least one sees the other. */
#pragma once
#include "backup/files/repository.h"

#define DRV_EVERY_POINT "all"

typedef struct DrvPointLock DrvPointLock;

/* For a point's id, or DRV_EVERY_POINT. It waits for a prune that may be removing it, and lists the backups again.
 * One who may not write to the backups goes on without the lock. */
DrvPointLock *drv_point_lock_for_reading(DrvFileBackups *backups, const char *id, GError **error);

/* DRV_ERROR_LOCKED if another prune has it. */
DrvPointLock *drv_point_lock_for_pruning(const DrvFileBackups *backups, GError **error);

/* As drv_lock_check(), for the second. */
gboolean drv_point_lock_check(DrvPointLock *self, GError **error);
void drv_point_lock_release(DrvPointLock *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvPointLock, drv_point_lock_release)

/* The set of the ids that live readers have locked. With `tidies`, the locks of dead ones are removed. */
GHashTable *drv_point_locks_find(const DrvFileBackups *backups, gboolean tidies, GError **error);
