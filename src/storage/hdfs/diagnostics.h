/* storage/hdfs/diagnostics.h: which servers make up a cluster, for drover doctor. `storage` is an hdfs:// store.
 * Addresses are "host:port", as this client would connect to them. */
#pragma once
#include "storage/storage.h"

/* It contacts nothing. */
GStrv drv_hdfs_namenodes(DrvStorage *storage);

/* After a call has succeeded: who we were to which NameNode, and what proved it. */
char *drv_hdfs_describe_login(DrvStorage *storage);

/* Those that are alive. Some releases tell that to the superuser alone, and give DRV_ERROR_DENIED. */
GStrv drv_hdfs_live_datanodes(DrvStorage *storage, GError **error);

/* Those that hold the start of a file. */
GStrv drv_hdfs_datanodes_of(DrvStorage *storage, const char *path, GError **error);

/* As drv_storage_prefix_checksum(), but even where reading the bytes would be quicker than asking. */
gboolean drv_hdfs_ask_checksum(DrvStorage *storage, const DrvEntry *entry, guint64 length, guint32 *crc,
                               GError **error);
