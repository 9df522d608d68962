/* hive/client/transactions.h: open transactions on a metastore, with their locks and write ids, kept alive by
 * heartbeats.
 *
 * Each carries one tag in place of a host name. The successor of a killed run therefore finds all that it left,
 * with no journal that could miss one. Only one live process may use a tag. */
#pragma once
#include "hive/client/metastore.h"

typedef struct DrvTxns DrvTxns; /* one thread at a time; it has a connection and a thread of its own */

typedef enum { DRV_HIVE_LOCK_SHARED = 1, DRV_HIVE_LOCK_EXCLUSIVE = 3 } DrvHiveLockType;

#define DRV_WRITE_ID_BATCH 500 /* write ids in one call; metastores allow 1000 by default */

DrvTxns *drv_txns_new(const DrvMetastore *metastore, const char *tag, GError **error);

/* Releases the locks, even in a cancelled job. Transactions with write ids stay open for a successor. */
void drv_txns_free(DrvTxns *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvTxns, drv_txns_free)

/* Releases the locks that dead runs left under this tag, and takes over their open write ids. */
gboolean drv_txns_recover(DrvTxns *self, GError **error);

/* Locks a table or, if `partitions` is not NULL, that list of its partitions by name. DRV_ERROR_LOCKED after waiting
 * for `patience`. */
gboolean drv_txns_lock(DrvTxns *self, DrvHiveLockType mode, const char *database, const char *table,
                       const DrvThrift *partitions, gint64 patience, GError **error);

/* After a lock: has Hive 4's cleaner keep what a reader needs whose lowest open write id is `id`. */
gboolean drv_txns_pin(DrvTxns *self, const char *database, const char *table, gint64 id, GError **error);

/* Fails if the locks have been lost at any time. */
gboolean drv_txns_check(DrvTxns *self, GError **error);

/* Takes the table's next `count` write ids, at most DRV_WRITE_ID_BATCH, and fails unless they start at `first`. */
gboolean drv_txns_allocate(DrvTxns *self, const char *database, const char *table, gint64 first, guint count,
                           GError **error);
guint drv_txns_count_writes(const DrvTxns *self);

/* Commits the write ids, lowest first. */
gboolean drv_txns_commit(DrvTxns *self, GError **error);
