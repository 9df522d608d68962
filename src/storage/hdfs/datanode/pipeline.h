/* storage/hdfs/datanode/pipeline.h: writes one block through a chain of DataNodes, the last of which checks every chunk
 * against the CRC that we send. After a failure the node at fault is excluded and the block is lost: a copier can read
 * its source again, so there is no recovery in mid-block. */
#pragma once
#include "storage/attributes.h"
#include "storage/hdfs/datanode/client.h"
#include "storage/hdfs/datanode/replicas.h"

typedef struct DrvPipeline DrvPipeline; /* one thread at a time, but for drv_pipeline_heartbeat() */

typedef struct {
    DrvChecksumOpt summing;
    gboolean sums_anew; /* the caller's sums do not fit: another kind, or chunks that start elsewhere */
    guint64 new_stamp;  /* not 0: add to the end of an existing block, which then has this generation stamp */
    gboolean is_small;  /* the whole block is held back, and sent with the request in drv_pipeline_end() */
} DrvPipelineSetup;

/* The placement behind `replicas` must outlive the result. */
DrvPipeline *drv_pipeline_new(DrvDataNodes *datanodes, const DrvReplicas *replicas, const DrvPipelineSetup *setup,
                              GError **error);
void drv_pipeline_free(DrvPipeline *self);

/* `sums` are CRC32Cs by DRV_CHUNK. Only the last data of a block may end in mid-chunk. */
gboolean drv_pipeline_send(DrvPipeline *self, const guint8 *data, gsize length, const guint8 *sums, GError **error);

/* Ends the block. With `durable`, the nodes put it on disk before they acknowledge. */
gboolean drv_pipeline_end(DrvPipeline *self, gboolean durable, GError **error);

/* TRUE: every node has acknowledged every packet. */
gboolean drv_pipeline_await(DrvPipeline *self, GError **error);

/* Sends a heartbeat unless the pipeline is in use. It never waits. */
void drv_pipeline_heartbeat(DrvPipeline *self);
