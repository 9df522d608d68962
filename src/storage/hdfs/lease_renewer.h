/* storage/hdfs/lease_renewer.h: keeps open files alive while their writers are busy elsewhere. It renews the client's
 * lease on a connection of its own, so never behind other calls, and sends heartbeats down idle pipelines. */
#pragma once
#include "storage/hdfs/datanode/client.h"
#include "storage/hdfs/namenode/client.h"
#include "storage/hdfs/datanode/pipeline.h"

typedef struct DrvLeaseRenewer DrvLeaseRenewer; /* may be shared between threads */

/* Takes over `namenode`. The threads start with the first file. */
DrvLeaseRenewer *drv_lease_renewer_new(DrvNameNode *namenode, DrvDataNodes *datanodes);
void drv_lease_renewer_free(DrvLeaseRenewer *self);

gboolean drv_lease_renewer_add_file(DrvLeaseRenewer *self, GError **error);
void drv_lease_renewer_remove_file(DrvLeaseRenewer *self);

/* While a file is open. */
void drv_lease_renewer_add_pipeline(DrvLeaseRenewer *self, DrvPipeline *pipeline);
void drv_lease_renewer_remove_pipeline(DrvLeaseRenewer *self, DrvPipeline *pipeline);

/* Renews the lease now, and checks that it still covers the file with this path and id. */
gboolean drv_lease_renewer_confirm(DrvLeaseRenewer *self, const char *path, guint64 inode, GError **error);
