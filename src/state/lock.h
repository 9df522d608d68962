/* state/lock.h: one writer at a time, on any store.
 *
 * A lock is a directory of numbered claims, lock.N. A process takes it by creating the next number, and holds it if
 * it then finds every other claim dead. A dead holder's lock can be taken over; a live one's cannot. */
#pragma once
#include "storage/storage.h"

typedef struct DrvLock DrvLock; /* may be shared between threads; renews itself */

/* DRV_ERROR_LOCKED names the holder. */
DrvLock *drv_lock_acquire(DrvStorage *storage, const char *directory, GError **error);

/* DRV_ERROR_LOCKED if a live process holds the lock in `directory`. */
gboolean drv_lock_expect_free(DrvStorage *storage, const char *directory, GError **error);

/* Call this before each change. After half a lease without a renewal it renews first, and waits for that.
 * DRV_ERROR_LOCKED: a successor has taken over, and nothing more may be changed. */
gboolean drv_lock_check(DrvLock *self, GError **error);

/* Removes the claim, even in a cancelled job; the directory stays. If that fails, the claim dies with its lease. */
void drv_lock_release(DrvLock *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvLock, drv_lock_release)

gboolean drv_lock_is_claim(const DrvEntry *entry);
