/* A file's CRC32C from the chunk CRCs that its DataNodes store, without reading the data. */
#include "storage/hdfs/private.h"

#include "base/bytes.h"
#include "base/units.h"
#include "checksum/crc.h"
#include "storage/hdfs/erasure.h"
#include "storage/hdfs/replicas.h"

#define KIND_COMPOSITE_CRC 2

/* A digest costs a new connection, and a read reuses one: up to this size, reading is the cheaper. */
#define WORTH_ASKING (64 * DRV_KIB)

static gboolean fail_none(GError **error)
{
    return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the DataNodes give no CRC32C for this file");
}

static gboolean ask(DrvHdfs *self, const Hdfs__Node *node, DrvDataOp op, const void *request, guint32 *crc)
{
    DRV_AUTO_MESSAGE Hdfs__OpReply *reply = NULL;
    g_autoptr(DrvSocket) socket = drv_datanodes_start(self->datanodes, node, op, request, &reply, NULL);
    const Hdfs__Digest *digest = socket ? reply->digest : NULL;

    /* Before Hadoop 3.1.1 the answer is an MD5, whatever was asked for. */
    if (!digest || !digest->kind || digest->kind->kind != KIND_COMPOSITE_CRC || digest->sum_type != DRV_SUM_CRC32C ||
        digest->value.len != 4)
        return FALSE;
    *crc = drv_load_be32(digest->value.data);
    return TRUE;
}

static Hdfs__DigestKind composite(void)
{
    Hdfs__DigestKind kind = HDFS__DIGEST_KIND__INIT;

    kind.has_kind = TRUE;
    kind.kind = KIND_COMPOSITE_CRC;
    return kind;
}

static gboolean block_crc(DrvHdfs *self, const Hdfs__Placement *placement, guint32 *crc)
{
    DrvReplicas replicas = drv_replicas_of_block(placement);
    Hdfs__DigestKind kind = composite();

    for (guint i = 0; i < replicas.count; i++) {
        const Hdfs__Node *node = drv_replicas_node(&replicas, i);
        Hdfs__Target target = drv_replicas_target(&replicas, i);
        Hdfs__DigestOp op = HDFS__DIGEST_OP__INIT;
        op.target = &target;
        op.kind = &kind;
        if (!drv_datanodes_is_blamed(self->datanodes, node) && ask(self, node, DRV_OP_DIGEST, &op, crc))
            return TRUE;
    }
    return FALSE;
}

/* Only for a group with all its data units: DataNodes have rebuilt the checksums of missing ones wrongly. */
static gboolean group_crc(DrvHdfs *self, const Hdfs__Layout *layout, const Hdfs__Placement *placement, guint32 *crc)
{
    DrvErasure erasure;
    guint32 units[DRV_MAX_UNITS];
    gsize count = placement->n_nodes;

    if (!drv_erasure_init(&erasure, layout->striping, NULL) || count == 0 || count > DRV_MAX_UNITS ||
        placement->units.len != count || placement->n_unit_tokens != count)
        return FALSE;
    for (guint unit = 0; unit < erasure.data_units; unit++) {
        DrvReplicas replicas = drv_replicas_of_unit(placement, unit, 0);
        if (drv_erasure_unit_length(&erasure, unit, placement->block->length) > 0 && replicas.count == 0)
            return FALSE;
    }
    for (gsize i = 0; i < count; i++)
        units[i] = placement->units.data[i];

    Hdfs__Target target = HDFS__TARGET__INIT;
    Hdfs__Nodes nodes = HDFS__NODES__INIT;
    Hdfs__DigestKind kind = composite();
    Hdfs__GroupDigestOp op = HDFS__GROUP_DIGEST_OP__INIT;
    target.block = placement->block;
    target.token = placement->token;
    nodes.nodes = placement->nodes;
    nodes.n_nodes = op.n_unit_tokens = op.n_units = count;
    op.target = &target;
    op.nodes = &nodes;
    op.unit_tokens = placement->unit_tokens;
    op.striping = layout->striping;
    op.units = units;
    op.length = placement->block->length;
    op.kind = &kind;
    return ask(self, placement->nodes[0], DRV_OP_GROUP_DIGEST, &op, crc);
}

/* Any trouble gives DRV_ERROR_UNSUPPORTED, upon which callers read the file, and meet the trouble by name. */
gboolean drv_hdfs_checksum(DrvStorage *storage, const DrvEntry *entry, guint32 *crc, GError **error)
{
    DrvHdfs *self = (DrvHdfs *)storage;

    *crc = 0;
    if (entry->size <= WORTH_ASKING)
        return fail_none(error);
    for (guint64 offset = 0; offset < entry->size;) {
        DRV_AUTO_MESSAGE Hdfs__LocateReply *located =
            drv_hdfs_need_defaults(self, error) ? drv_hdfs_locate(self, entry->path, offset, error) : NULL;
        if (!located)
            return FALSE;
        const Hdfs__Layout *layout = located->layout;
        if (layout->being_written || layout->length != entry->size || layout->n_placements == 0)
            return fail_none(error);
        for (gsize i = 0; i < layout->n_placements && offset < entry->size; i++) {
            const Hdfs__Placement *placement = layout->placements[i];
            guint64 length = placement->block->length;
            guint32 part = 0;
            if (placement->offset != offset || placement->corrupt || length == 0 || length > entry->size - offset ||
                !(placement->has_units ? group_crc(self, layout, placement, &part) : block_crc(self, placement, &part)))
                return fail_none(error);
            *crc = drv_crc32c_combine(*crc, part, length);
            offset += length;
        }
    }
    return drv_hdfs_check_unchanged(self, entry, FALSE, error);
}
