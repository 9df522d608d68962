/* storage/hdfs/keeper.h: keeps open files alive while their writers are busy elsewhere. It renews the client's lease
 * on a connection of its own, so never behind other calls, and sends heartbeats down idle pipelines. */
#pragma once
#include "storage/hdfs/datanodes.h"
#include "storage/hdfs/namenode.h"
#include "storage/hdfs/pipeline.h"

typedef struct DrvKeeper DrvKeeper; /* may be shared between threads */

/* Takes over `namenode`. The threads start with the first file. */
DrvKeeper *drv_keeper_new(DrvNameNode *namenode, DrvDataNodes *datanodes);
void drv_keeper_free(DrvKeeper *self);

gboolean drv_keeper_add_file(DrvKeeper *self, GError **error);
void drv_keeper_remove_file(DrvKeeper *self);

/* While a file is open. */
void drv_keeper_add_pipeline(DrvKeeper *self, DrvPipeline *pipeline);
void drv_keeper_remove_pipeline(DrvKeeper *self, DrvPipeline *pipeline);

/* Renews the lease now, and checks that it still covers the file with this path and id. */
gboolean drv_keeper_confirm(DrvKeeper *self, const char *path, guint64 inode, GError **error);
