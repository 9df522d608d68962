/* hbase/client/scan/key_batch.h: row keys, in batches that suit DrvQuery.rows. */
#pragma once
#include "hbase/client/scan/scanner.h"

typedef struct {
    GPtrArray *keys; /* of GBytes */
    gsize bytes;
} DrvKeyBatch;

/* `self` starts zeroed. Keys come in order. TRUE if the batch is then full. */
gboolean drv_key_batch_add(DrvKeyBatch *self, DrvSlice key);
void drv_key_batch_clear(DrvKeyBatch *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvKeyBatch, drv_key_batch_clear)

typedef gboolean (*DrvKeysVisit)(const GPtrArray *keys, gpointer data, GError **error);

/* Visits the keys of those rows of the query that have a cell or a marker from the time `since` on. The times are
 * compared here, so the query needs no start time that could hang a server (see query.h). */
gboolean drv_scan_recent_keys(DrvHbaseTable *table, const DrvQuery *query, DrvKeyRange range, guint64 since,
                              DrvKeysVisit visit, gpointer data, GError **error);
