/* storage/hdfs/datanode/block_reader.h: a range of one block, from whichever replica can give it. */
#pragma once
#include "storage/hdfs/datanode/packet_reader.h"
#include "storage/hdfs/private.h"
#include "storage/hdfs/datanode/replicas.h"

typedef struct DrvBlockReader DrvBlockReader;

/* The placement behind `replicas` must outlive the result. `unsummed` is set if a replica has no checksums. */
DrvBlockReader *drv_block_reader_new(DrvHdfs *hdfs, const DrvReplicas *replicas, guint64 offset, guint64 length,
                                     atomic_bool *unsummed);
void drv_block_reader_free(DrvBlockReader *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvBlockReader, drv_block_reader_free)

/* As drv_packet_reader_read(). A replica that fails its checksums twice is reported to the NameNode. When none is left,
 * the error is DRV_ERROR_CHECKSUM if all were damaged, and otherwise DRV_ERROR_TRANSIENT: fresh locations may help. */
gssize drv_block_reader_read(DrvBlockReader *self, guint8 *data, gsize room, const guint8 **sums, GError **error);

/* After a read. */
DrvChecksumOpt drv_block_reader_summing(const DrvBlockReader *self);

/* Puts a range of a replicated block or a striped group into `sink`. The sink's own failure sets `*sink_failed`. */
typedef struct {
    DrvHdfs *hdfs;
    const Hdfs__LocatedBlock *placement;
    guint64 offset, length; /* within the block or group */
    DrvSink *sink;
    atomic_bool *unsummed;
    gboolean sink_failed;
    DrvSocket *requested; /* from drv_block_request() for just this range, or NULL; drv_block_read() takes it */
} DrvBlockRead;

gboolean drv_block_read(DrvBlockRead *self, GError **error);

/* Asks for the whole of a replicated block without waiting. NULL if that would need a new connection. */
DrvSocket *drv_block_request(DrvHdfs *hdfs, const Hdfs__LocatedBlock *placement);
