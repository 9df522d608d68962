/* base/pool.h: threads that work through a queue. They start as the work comes. What they cannot keep up with
 * goes to a spool, and comes back in the order of its keys, which must differ. */
#pragma once
#include "base/spool.h"

typedef struct DrvPool DrvPool; /* may be shared between threads */

typedef void (*DrvPoolWork)(GBytes *item, gpointer data);

DrvPool *drv_pool_new(const char *name, guint max_threads, DrvPoolWork work, gpointer data);

/* Before the first push: items run at once only while the memory that `weigh` expects of them fits. One always does. */
void drv_pool_limit_memory(DrvPool *self, gsize memory, gsize (*weigh)(GBytes *item));

/* Before the first push, where a thread is dear, as with a connection of its own. A few dozen are enough for items that
 * take milliseconds, and more come only slowly. If the items are slow, as on a long link, the threads soon double. */
void drv_pool_grow_gradually(DrvPool *self);

/* Drops what has not started, and waits for the rest. */
void drv_pool_free(DrvPool *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvPool, drv_pool_free)

/* Items whose key is NULL keep the order of their pushes. A failure here is kept for drv_pool_wait(). */
void drv_pool_push(DrvPool *self, const char *key, const GByteArray *item);

/* No further item starts. */
void drv_pool_stop(DrvPool *self);

/* The same if `*error` is set, which it takes. drv_pool_wait() gives the first. */
void drv_pool_fail(DrvPool *self, GError **error);

/* Waits until nothing runs and nothing is left to start. FALSE if items were lost, to a cancel or a failed spool. */
gboolean drv_pool_wait(DrvPool *self, GError **error);

/* Calls `run` in this thread, and in up to `helpers` of the pool's as they become free, ahead of its items.
 * Each run should take parts of one job until none is left. Returns when all runs have ended. */
void drv_pool_share(DrvPool *self, guint helpers, void (*run)(gpointer data), gpointer data);
