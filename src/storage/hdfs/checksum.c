/* A file's checksums from the chunk CRCs that its DataNodes store, without reading the data. */

#include "base/bytes.h"
#include "base/units.h"
#include "checksum/digest.h"
#include "storage/hdfs/datanode/block_reader.h"
#include "storage/hdfs/datanode/erasure.h"

enum { KIND_MD5 = 1, KIND_COMPOSITE_CRC = 2 };
#define OPTIONS(kind)                                                                                                  \
    {                                                                                                                  \
        DRV_MESSAGE(hdfs__block_checksum_options), .has_block_checksum_type = TRUE, .block_checksum_type = (kind)      \
    }

/* A digest costs a new connection, and a read reuses one: up to this size, reading is the cheaper. */
#define WORTH_ASKING (64 * DRV_KIB)

/* The digests of a file's blocks, so far. */
typedef struct {
    DrvHdfs *hdfs;
    Hdfs__BlockChecksumOptions options;
    gboolean is_of_plaintext; /* and so an encrypted file has none */
    guint blocks;
    DrvChecksumOpt summing;
    guint64 sums_per_block; /* of the first, if there are several */
    guint32 crc;
    GByteArray *md5s;
} Total;

static gboolean fail_none(GError **error)
{
    return drv_fail(error, DRV_ERROR_UNSUPPORTED, "the DataNodes give no such checksum for this file");
}

static gboolean ask(Total *self, const Hdfs__DatanodeInfo *node, DrvDataOp op, const void *request, guint64 length)
{
    DRV_AUTO_MESSAGE Hdfs__BlockOpResponse *reply = NULL;
    g_autoptr(DrvSocket) socket = drv_datanodes_start(self->hdfs->datanodes, node, op, request, &reply, NULL);
    const Hdfs__OpBlockChecksumResponse *digest = socket ? reply->checksum_response : NULL;

    /* Before Hadoop 3.1.1 the answer is an MD5, whatever was asked for. */
    if (!digest || digest->block_checksum.len != (self->options.block_checksum_type == KIND_MD5 ? 16 : 4))
        return FALSE;
    gboolean changes_type = self->blocks > 0 && digest->crc_type != self->summing.type;
    if (digest->crc_type == DRV_SUM_NONE || changes_type)
        return FALSE;
    if (self->blocks++ == 0) {
        self->summing = (DrvChecksumOpt){digest->crc_type, digest->bytes_per_crc};
        self->sums_per_block = digest->crc_per_block;
    }
    if (self->options.block_checksum_type == KIND_MD5)
        g_byte_array_append(self->md5s, digest->block_checksum.data, digest->block_checksum.len);
    else
        self->crc = drv_crc_combine(digest->crc_type == DRV_SUM_CRC32 ? DRV_CRC32 : DRV_CRC32C, self->crc,
                                    drv_load_be32(digest->block_checksum.data), length);
    return TRUE;
}

static gboolean add_block(Total *self, const Hdfs__LocatedBlock *placement, guint64 length)
{
    DrvReplicas replicas = drv_replicas_of_block(placement);

    replicas.block.num_bytes = length;
    for (guint i = 0; i < replicas.count; i++) {
        const Hdfs__DatanodeInfo *node = drv_replicas_node(&replicas, i);
        Hdfs__BaseHeader target = drv_replicas_target(&replicas, i);
        Hdfs__OpBlockChecksum op = {DRV_MESSAGE(hdfs__op_block_checksum), .header = &target,
                                    .block_checksum_options = &self->options};
        if (!drv_datanodes_is_excluded(self->hdfs->datanodes, node) && ask(self, node, DRV_OP_DIGEST, &op, length))
            return TRUE;
    }
    return FALSE;
}

/* Only for a whole group with all its data units: DataNodes have rebuilt the checksums of missing ones wrongly. */
static gboolean add_group(Total *self, const Hdfs__LocatedBlocks *layout, const Hdfs__LocatedBlock *placement,
                          guint64 length)
{
    DrvErasure erasure;
    guint32 units[DRV_MAX_UNITS];
    gsize count = placement->n_locs;
    gboolean has_every_index = placement->block_indices.len == count && placement->n_block_tokens == count;

    if (count == 0 || count > DRV_MAX_UNITS || !has_every_index)
        return FALSE;
    if (length != placement->b->num_bytes || !drv_erasure_init(&erasure, layout->ec_policy, NULL))
        return FALSE;
    for (guint unit = 0; unit < erasure.data_units; unit++) {
        DrvReplicas replicas = drv_replicas_of_unit(placement, unit, 0);
        if (drv_erasure_unit_length(&erasure, unit, length) > 0 && replicas.count == 0)
            return FALSE;
    }
    for (gsize i = 0; i < count; i++)
        units[i] = placement->block_indices.data[i];

    Hdfs__BaseHeader target = {DRV_MESSAGE(hdfs__base_header), .block = placement->b, .token = placement->block_token};
    Hdfs__DatanodeInfos nodes = {DRV_MESSAGE(hdfs__datanode_infos), .n_datanodes = count, .datanodes = placement->locs};
    Hdfs__OpBlockGroupChecksum op = {DRV_MESSAGE(hdfs__op_block_group_checksum), .header = &target, .datanodes = &nodes,
                                     .ec_policy = layout->ec_policy, .requested_num_bytes = length};
    op.n_block_tokens = op.n_block_indices = count;
    op.block_tokens = placement->block_tokens;
    op.block_indices = units;
    op.block_checksum_options = &self->options;
    return ask(self, placement->locs[0], DRV_OP_GROUP_DIGEST, &op, length);
}

static Hdfs__GetBlockLocationsResponse *locate(DrvHdfs *hdfs, const DrvEntry *entry, guint64 offset, GError **error)
{
    if (!drv_hdfs_need_defaults(hdfs, error))
        return NULL;
    Hdfs__GetBlockLocationsResponse *listed =
        offset == 0 && (entry->flags & DRV_TRUSTS_LISTING) ? drv_hdfs_listed_locations(entry) : NULL;
    return listed ?: drv_hdfs_locate(hdfs, entry->path, offset, error);
}

/* Any trouble gives DRV_ERROR_UNSUPPORTED, upon which callers read the file, and meet the trouble by name. */
static gboolean add_blocks(Total *self, const DrvEntry *entry, guint64 end, GError **error)
{
    guint answers = 0;

    for (guint64 offset = 0; offset < end; answers++) {
        DRV_AUTO_MESSAGE Hdfs__GetBlockLocationsResponse *located = locate(self->hdfs, entry, offset, error);
        if (!located)
            return FALSE;
        const Hdfs__LocatedBlocks *layout = located->locations;
        gboolean is_as_listed = !layout->under_construction && layout->file_length == entry->size;
        if (!is_as_listed || layout->n_blocks == 0 || (self->is_of_plaintext && layout->has_file_encryption_info))
            return fail_none(error);
        for (gsize i = 0; i < layout->n_blocks && offset < end; i++) {
            const Hdfs__LocatedBlock *placement = layout->blocks[i];
            guint64 length = MIN(placement->b->num_bytes, end - offset);
            if (placement->offset != offset || placement->corrupt || length == 0 ||
                !(placement->has_block_indices ? add_group(self, layout, placement, length)
                                               : add_block(self, placement, length)))
                return fail_none(error);
            offset += length;
        }
    }
    /* The blocks of one answer are the file as it was at one moment. Those of two may be of different files. */
    if (answers == 1 && (entry->flags & DRV_IS_COMPARED))
        return TRUE;
    return drv_hdfs_check_unchanged(self->hdfs, entry, FALSE, error);
}

gboolean drv_hdfs_ask_checksum(DrvStorage *storage, const DrvEntry *entry, guint64 length, guint32 *crc, GError **error)
{
    Total total = {.hdfs = (DrvHdfs *)storage, .options = OPTIONS(KIND_COMPOSITE_CRC), .is_of_plaintext = TRUE};

    if (!add_blocks(&total, entry, length, error))
        return FALSE;
    *crc = total.crc;
    return total.summing.type == DRV_SUM_CRC32C || fail_none(error);
}

gboolean drv_hdfs_prefix_checksum(DrvStorage *storage, const DrvEntry *entry, guint64 length, guint32 *crc,
                                  GError **error)
{
    return length > WORTH_ASKING ? drv_hdfs_ask_checksum(storage, entry, length, crc, error) : fail_none(error);
}

gboolean drv_hdfs_checksum(DrvStorage *storage, const DrvEntry *entry, guint32 *crc, GError **error)
{
    return drv_hdfs_prefix_checksum(storage, entry, entry->size, crc, error);
}

/* Hadoop digests the whole of a buffer that starts at 32 bytes and doubles, with the zeros at its end. */
static char *md5_text(Total *self)
{
    gsize capacity = 32;
    guint64 per_block = self->blocks > 1 ? self->sums_per_block : 0;

    while (capacity < self->md5s->len)
        capacity *= 2;
    while (self->md5s->len < capacity)
        g_byte_array_append(self->md5s, &(guint8){0}, 1);
    DrvDigestValue md5 = drv_digest_of(DRV_DIGEST_MD5, self->md5s->data, capacity);
    g_autofree char *hex = drv_text_hex(md5.bytes, md5.length);
    return g_strdup_printf("MD5-of-%" G_GUINT64_FORMAT "MD5-of-%uCRC32%s\t%08x%016" G_GINT64_MODIFIER "x%s", per_block,
                           self->summing.chunk, self->summing.type == DRV_SUM_CRC32C ? "C" : "", self->summing.chunk,
                           per_block, hex);
}

char *drv_hdfs_checksum_text(DrvStorage *storage, const DrvEntry *entry, gboolean is_composite, GError **error)
{
    g_autoptr(GByteArray) md5s = g_byte_array_new();
    g_autofree char *inner = NULL;
    Total total = {.hdfs = drv_hdfs_resolve(storage, entry->path, &inner, error),
                   .options = OPTIONS(is_composite ? KIND_COMPOSITE_CRC : KIND_MD5),
                   .md5s = md5s};
    DrvEntry moved = *entry;

    moved.path = inner;
    if (!total.hdfs || !add_blocks(&total, &moved, entry->size, error))
        return NULL;
    if (!is_composite)
        return md5_text(&total);
    return g_strdup_printf("COMPOSITE-CRC32%s\t%08x", total.summing.type == DRV_SUM_CRC32C ? "C" : "", total.crc);
}

/* Only a DataNode knows, and it says so at the start of a read. */
gboolean drv_hdfs_find_summing(DrvHdfs *self, const char *path, guint64 offset, DrvChecksumOpt *summing, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__GetBlockLocationsResponse *located =
        drv_hdfs_need_defaults(self, error) ? drv_hdfs_locate(self, path, offset, error) : NULL;
    const Hdfs__LocatedBlock *first = located && located->locations->n_blocks ? located->locations->blocks[0] : NULL;
    atomic_bool unsummed = FALSE;
    const guint8 *sums = NULL;
    guint8 byte = 0;

    if (!first || first->b->num_bytes == 0)
        return located != NULL;
    DrvReplicas replicas = first->has_block_indices ? drv_replicas_of_unit(first, 0, 1) : drv_replicas_of_block(first);
    if (first->has_block_indices && replicas.count == 0)
        return TRUE;
    g_autoptr(DrvBlockReader) source = drv_block_reader_new(self, &replicas, 0, 1, &unsummed);
    if (drv_block_reader_read(source, &byte, 1, &sums, error) < 0)
        return FALSE;
    *summing = drv_block_reader_summing(source);
    return TRUE;
}
