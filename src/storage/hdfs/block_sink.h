/* storage/hdfs/block_sink.h: writes one block, or one striped group with its parity. */
#pragma once
#include "storage/hdfs/erasure.h"
#include "storage/hdfs/private.h"

typedef struct DrvBlockSink DrvBlockSink;

/* `placement` and `erasure` must outlive the result. `length` is all that will be written. */
DrvBlockSink *drv_block_sink_new(DrvHdfs *hdfs, const Hdfs__Placement *placement, const DrvErasure *erasure,
                                 const DrvPipelineSetup *setup, guint64 length, GError **error);
void drv_block_sink_free(DrvBlockSink *self);

/* Before the last write. */
void drv_block_sink_shorten(DrvBlockSink *self, guint64 length);

/* As drv_pipeline_send(). */
gboolean drv_block_sink_write(DrvBlockSink *self, const guint8 *data, gsize length, const guint8 *sums, GError **error);
gboolean drv_block_sink_close(DrvBlockSink *self, gboolean durable, GError **error);
