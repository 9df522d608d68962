/* storage/hdfs/block_sink.h: writes one new block, or one striped group with its parity. */
#pragma once
#include "storage/hdfs/erasure.h"
#include "storage/hdfs/private.h"

typedef struct DrvBlockSink DrvBlockSink;

/* `placement` and `erasure` must outlive the result. `length` is all that will be written. */
DrvBlockSink *drv_block_sink_new(DrvHdfs *hdfs, const Hdfs__Placement *placement, const DrvErasure *erasure,
                                 guint64 length, GError **error);
void drv_block_sink_free(DrvBlockSink *self);

/* As drv_pipeline_send(). */
gboolean drv_block_sink_write(DrvBlockSink *self, const guint8 *data, gsize length, const guint8 *sums, GError **error);
gboolean drv_block_sink_close(DrvBlockSink *self, gboolean durable, GError **error);
