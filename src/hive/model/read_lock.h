/* hive/model/read_lock.h: one state of a transactional table of the source, whose files Hive's cleaner must keep. */
#pragma once
#include "hive/client/transactions.h"
#include "hive/client/valid_ids.h"
#include "hive/model/partition.h"

/* It reads `*table` again under the lock, which lasts as long as `txns`. It takes none in a dry run, or without `txns`.
 */
gboolean drv_source_lock(DrvHiveJob *job, DrvTxns *txns, const char *name, DrvThrift **table, DrvHiveSnapshot *snapshot,
                         DrvPartitions *partitions, GError **error);
