/* hbase/client/scan/query.h: which cells a scan asks for. */
#pragma once
#include "base/rate.h"
#include "base/units.h"
#include "hbase/client/rpc/connection.h"

#define DRV_ALL_VERSIONS G_MAXINT32
#define DRV_SCAN_REPLY (2 * DRV_MIB) /* as HBase's own client asks for */

/* Zeros ask for the latest version of everything that is visible.
 *
 * A raw scan that passes over cells, by `from` or by `versions`, can keep a thread of HBase 2.6.1 busy until the server
 * restarts: it never gets past a marker with an empty qualifier whose put is in a store file. */
typedef struct {
    guint versions;
    gboolean is_raw; /* delete markers too, and the cells that they hide */
    gboolean has_period;
    guint64 from, until;       /* timestamps; `until` is left out */
    const GPtrArray *families; /* of GBytes */
    GStrv labels;              /* visibility authorizations */

    const char *row_regex; /* the server searches each key for it */
    const GPtrArray *rows; /* of GBytes, in key order; at least one */
    gboolean omits_values;
    gboolean has_mob; /* the table has such a family */

    guint rows_per_call;
    gsize bytes_per_call;
    gsize read_ahead; /* the memory that a scan may take beyond one reply, on a long link */
    DrvRate *rate;    /* counts the bytes of cells */
} DrvQuery;

/* A server measures a MOB cell by its reference, and fetches the value afterwards. So only a limit on the number of
 * cells bounds such a reply. */
static inline gboolean drv_query_fetches_mob(const DrvQuery *self)
{
    return self->has_mob && !self->omits_values;
}

/* The message for that part of the table, for drv_message_free(). */
Hbase__Scan *drv_query_to_message(const DrvQuery *self, DrvKeyRange range);
