/* base/spool.h: values ordered by key, in a fixed amount of memory. The rest spills to a file without a name. */
#pragma once
#include <glib.h>

typedef struct DrvSpool DrvSpool; /* puts and gets may come from several threads at once; all else from one */

DrvSpool *drv_spool_new(gsize memory);
void drv_spool_free(DrvSpool *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvSpool, drv_spool_free)

/* Keys compare as bytes. A key that is there already gets the new value. */
gboolean drv_spool_put(DrvSpool *self, const void *key, gsize key_length, const GByteArray *value, GError **error);
guint64 drv_spool_count(const DrvSpool *self);

/* `*value` is NULL if there is no such key. */
gboolean drv_spool_get(DrvSpool *self, const void *key, gsize key_length, GBytes **value, GError **error);

gboolean drv_spool_remove(DrvSpool *self, const void *key, gsize key_length, GError **error);

/* Removes and returns the value with the greatest key. The spool must not be empty. */
GBytes *drv_spool_pop_last(DrvSpool *self, GError **error);

/* Calls `visit` with each value in key order, until it returns FALSE. `visit` must not change this spool. */
typedef gboolean (*DrvSpoolVisit)(GBytes *value, gpointer data, GError **error);
gboolean drv_spool_each(DrvSpool *self, DrvSpoolVisit visit, gpointer data, GError **error);

/* The same for the keys that start with `prefix`. It reads a batch at a time, so it may run beside puts, gets and
 * removals, even in `visit`. A value that changes meanwhile may come as it was. */
gboolean drv_spool_each_with_prefix(DrvSpool *self, const void *prefix, gsize length, DrvSpoolVisit visit,
                                    gpointer data, GError **error);

/* As drv_spool_each() for the first values, about `bytes` of them, which are removed. The spool must not be empty. */
gboolean drv_spool_take(DrvSpool *self, gsize bytes, DrvSpoolVisit visit, gpointer data, GError **error);
gboolean drv_spool_clear(DrvSpool *self, GError **error);
