/* base/buffer.h: the memory that file contents pass through, and the budget that bounds it. */
#pragma once
#include <glib.h>
#include <stdatomic.h>

typedef struct DrvBudget DrvBudget; /* may be shared between threads */

#define DRV_CHUNK 512 /* the bytes under one CRC in `sums`; HDFS's default */

typedef struct {
    guint8 *data;
    gsize length, capacity;
    guint8 *sums; /* room for a big-endian CRC32C of each chunk of `data` */

    DrvBudget *budget;
    gsize allocated, overhead;
    atomic_int references;
} DrvBuffer;

DrvBudget *drv_budget_new(gsize bytes);
void drv_budget_free(DrvBudget *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvBudget, drv_budget_free)

/* Waits, first come first served, until the buffer fits the budget together with `overhead`, the memory that its
 * user will allocate beside it. A request above the whole budget is served alone. A thread never waits while it
 * holds a buffer, so waiting cannot deadlock. A NULL budget has no limit. */
DrvBuffer *drv_buffer_acquire(DrvBudget *budget, gsize capacity, gsize overhead, GError **error);
DrvBuffer *drv_buffer_ref(DrvBuffer *self);
void drv_buffer_unref(DrvBuffer *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvBuffer, drv_buffer_unref)
