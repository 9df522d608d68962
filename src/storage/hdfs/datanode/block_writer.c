#include "storage/hdfs/datanode/block_writer.h"

#include "base/units.h"
#include "checksum/crc.h"

struct DrvBlockWriter {
    DrvHdfs *hdfs;
    const DrvErasure *erasure;
    DrvPipelineSetup setup;
    guint64 length, written;
    DrvPipeline
        *pipelines[DRV_MAX_UNITS]; /* a replicated block has the first; a unit without bytes or a node has none */
    guint8 *parity[DRV_MAX_UNITS];
    DrvErasureTables tables;
};

void drv_block_writer_free(DrvBlockWriter *self)
{
    for (guint unit = 0; unit < DRV_MAX_UNITS; unit++) {
        if (self->pipelines[unit])
            drv_lease_renewer_remove_pipeline(self->hdfs->renewer, self->pipelines[unit]);
        g_clear_pointer(&self->pipelines[unit], drv_pipeline_free);
        g_free(self->parity[unit]);
    }
    g_free(self);
}

static gboolean open_pipeline(DrvBlockWriter *self, guint unit, const DrvReplicas *replicas, GError **error)
{
    self->pipelines[unit] = drv_pipeline_new(self->hdfs->datanodes, replicas, &self->setup, error);
    if (self->pipelines[unit])
        drv_lease_renewer_add_pipeline(self->hdfs->renewer, self->pipelines[unit]);
    return self->pipelines[unit] != NULL;
}

static gboolean open_group(DrvBlockWriter *self, const Hdfs__LocatedBlock *placement, GError **error)
{
    const DrvErasure *erasure = self->erasure;
    guint unplaced = 0;

    if (!drv_erasure_encoder(erasure, &self->tables, error))
        return FALSE;
    for (guint i = 0; i < erasure->parity_units; i++)
        self->parity[i] = g_malloc0(MIN(erasure->cell_size, self->length));
    for (guint unit = 0; unit < erasure->data_units + erasure->parity_units; unit++) {
        DrvReplicas replicas = drv_replicas_of_unit(placement, unit, 0);
        if (unit >= erasure->data_units && replicas.count == 0)
            unplaced++;
        else if (drv_erasure_unit_length(erasure, unit, self->length) > 0 &&
                 !open_pipeline(self, unit, &replicas, error))
            return FALSE;
    }
    if (unplaced > 0)
        drv_warn("too few DataNodes: blk_%" G_GINT64_FORMAT " lacks %u of its %u parity units until HDFS rebuilds them",
                 (gint64)placement->b->block_id, unplaced, erasure->parity_units);
    return TRUE;
}

DrvBlockWriter *drv_block_writer_new(DrvHdfs *hdfs, const Hdfs__LocatedBlock *placement, const DrvErasure *erasure,
                                     const DrvPipelineSetup *setup, guint64 length, GError **error)
{
    DrvBlockWriter *self = g_new0(DrvBlockWriter, 1);
    DrvReplicas replicas = drv_replicas_of_block(placement);

    self->hdfs = hdfs;
    self->erasure = erasure;
    self->setup = *setup;
    self->length = length;
    /* An append must have reached the DataNodes before the NameNode is told its new stamp. */
    self->setup.is_small = length <= DRV_HDFS_SMALL_FILE && !erasure->data_units && !setup->new_stamp;
    if (!(erasure->data_units ? open_group(self, placement, error) : open_pipeline(self, 0, &replicas, error)))
        g_clear_pointer(&self, drv_block_writer_free);
    return self;
}

void drv_block_writer_shorten(DrvBlockWriter *self, guint64 length)
{
    self->length = length;
}

static gboolean send_parity(DrvBlockWriter *self, GError **error)
{
    const DrvErasure *erasure = self->erasure;
    gsize length = MIN((self->written - 1) % drv_erasure_stripe_size(erasure) + 1, erasure->cell_size);
    g_autofree guint8 *sums = g_malloc(4 * drv_divide_up(length, DRV_CHUNK));

    for (guint i = 0; i < erasure->parity_units; i++) {
        DrvPipeline *pipeline = self->pipelines[erasure->data_units + i];
        drv_crc_sum_chunks(DRV_CRC32C, self->parity[i], length, DRV_CHUNK, sums);
        if (pipeline && !drv_pipeline_send(pipeline, self->parity[i], length, sums, error))
            return FALSE;
        memset(self->parity[i], 0, length);
    }
    return TRUE;
}

/* `data` lies within one cell. */
static gboolean write_to_cell(DrvBlockWriter *self, const guint8 *data, gsize length, const guint8 *sums,
                              GError **error)
{
    const DrvErasure *erasure = self->erasure;
    guint unit = self->written / erasure->cell_size % erasure->data_units;
    guint8 *parity[DRV_MAX_UNITS];

    for (guint i = 0; i < erasure->parity_units; i++)
        parity[i] = self->parity[i] + self->written % erasure->cell_size;
    drv_erasure_add(erasure, &self->tables, unit, data, length, parity);
    self->written += length;
    gboolean ends_stripe = self->written % drv_erasure_stripe_size(erasure) == 0 || self->written == self->length;
    return drv_pipeline_send(self->pipelines[unit], data, length, sums, error) &&
           (!ends_stripe || send_parity(self, error));
}

gboolean drv_block_writer_write(DrvBlockWriter *self, const guint8 *data, gsize length, const guint8 *sums,
                                GError **error)
{
    if (!self->erasure->data_units)
        return drv_pipeline_send(self->pipelines[0], data, length, sums, error);
    for (gsize at = 0, step = 0; at < length; at += step) {
        step = MIN(length - at, self->erasure->cell_size - self->written % self->erasure->cell_size);
        if (!write_to_cell(self, data + at, step, sums + at / DRV_CHUNK * 4, error))
            return FALSE;
    }
    return TRUE;
}

/* All pipelines are ended before any is waited for, so that their round trips overlap. */
gboolean drv_block_writer_close(DrvBlockWriter *self, gboolean durable, GError **error)
{
    for (guint unit = 0; unit < DRV_MAX_UNITS; unit++) {
        if (self->pipelines[unit] && !drv_pipeline_end(self->pipelines[unit], durable, error))
            return FALSE;
    }
    for (guint unit = 0; unit < DRV_MAX_UNITS; unit++) {
        if (self->pipelines[unit] && !drv_pipeline_await(self->pipelines[unit], error))
            return FALSE;
    }
    return TRUE;
}
