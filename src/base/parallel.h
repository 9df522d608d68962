/* base/parallel.h: a loop whose turns run in several threads. The first failure cancels the others, and is the one that
 * is returned. */
#pragma once
#include "base/thread.h"

/* Calls `work` with each index below `count`, and adds 1 to `*done`, which may be NULL, after each success. */
typedef gboolean (*DrvIndexWork)(guint index, gpointer data, GError **error);
gboolean drv_parallel_for(guint threads, guint count, DrvIndexWork work, gpointer data, _Atomic guint64 *done,
                          GError **error);

/* The same with each element of an array. */
typedef gboolean (*DrvElementWork)(gpointer element, gpointer data, GError **error);
gboolean drv_parallel_each(guint threads, const GPtrArray *elements, DrvElementWork work, gpointer data,
                           GError **error);
