/* hbase/repository/chain.h: the rows that a table had at the last backup of a chain, in one range of keys.
 *
 * The indexes are merged, and the newest word on each key wins. Cells are read only where they are asked for. */
#pragma once
#include "hbase/repository/index.h"
#include "hbase/repository/manifest.h"

typedef struct DrvChain DrvChain; /* one thread at a time */

/* `manifests` is oldest first, and may be empty. The arguments must outlive the result. It may take `spare` bytes to
 * read ahead: of the indexes, or with `reads_cells` of all files. */
DrvChain *drv_chain_new(const GPtrArray *manifests, DrvKeyRange range, gboolean reads_cells, gsize spare);
void drv_chain_free(DrvChain *self);

/* About how much memory one takes. */
gsize drv_chain_memory(const GPtrArray *manifests, gboolean reads_cells);

/* Gives the next row's key and digest, valid until the next call. NULL is the end, and only then are the indexes known
 * to have been sound. */
gboolean drv_chain_next(DrvChain *self, const DrvIndexEntry **entry, GError **error);

/* The cells of that row, rewound and checked against its digest. At most once for each row. */
gboolean drv_chain_read_row(DrvChain *self, DrvRow *row, GError **error);
