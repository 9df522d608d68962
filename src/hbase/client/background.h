/* hbase/client/background.h: one piece of I/O that goes on while its owner does something else. A long link needs
 * several transfers at once, since TCP moves only a window of a few MiB in each round trip on each connection. */
#pragma once
#include "base/thread.h"

#define DRV_LONG_LINK (5 * DRV_MS) /* the round trip from which that pays */

/* Zeros are one that has ended well. For one thread, the owner. */
typedef struct {
    gboolean (*run)(gpointer data, GError **error);
    gpointer data;
    DrvThread *thread;
    GError *error;
} DrvBackground;

/* The last one must have been finished. Without `in_thread`, or if no thread can be had, it runs at once. */
void drv_background_start(DrvBackground *self, gboolean in_thread, gboolean (*run)(gpointer data, GError **error),
                          gpointer data);

/* Waits for its end, and tells whether it went well. The second also hands over the error. */
gboolean drv_background_wait(DrvBackground *self);
gboolean drv_background_finish(DrvBackground *self, GError **error);

/* How many bytes must be under way to keep a link of that round trip as busy as one worker can. */
static inline gsize drv_link_capacity(gint64 round_trip)
{
    const gsize bytes_per_microsecond = 250;

    return round_trip < DRV_LONG_LINK ? 0 : (gsize)MIN(round_trip, DRV_SECOND) * bytes_per_microsecond;
}
