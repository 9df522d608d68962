/* storage/hdfs/datanode/block_writer.h: writes one block, or one striped group with its parity. */
#pragma once
#include "storage/hdfs/datanode/erasure.h"
#include "storage/hdfs/private.h"

typedef struct DrvBlockWriter DrvBlockWriter;

/* `placement` and `erasure` must outlive the result. `length` is all that will be written. */
DrvBlockWriter *drv_block_writer_new(DrvHdfs *hdfs, const Hdfs__LocatedBlock *placement, const DrvErasure *erasure,
                                     const DrvPipelineSetup *setup, guint64 length, GError **error);
void drv_block_writer_free(DrvBlockWriter *self);

/* Before the last write. */
void drv_block_writer_shorten(DrvBlockWriter *self, guint64 length);

/* As drv_pipeline_send(). */
gboolean drv_block_writer_write(DrvBlockWriter *self, const guint8 *data, gsize length, const guint8 *sums,
                                GError **error);
gboolean drv_block_writer_close(DrvBlockWriter *self, gboolean durable, GError **error);
