/* Hadoop's framing of snappy, LZ4 and LZO. A block is its plain length and then chunks, each with its stored length,
 * until the plain length is reached. These are not the formats of the snzip and lz4 programs. */
#include "base/bytes.h"
#include "codec/lzo.h"
#include "codec/private.h"

#include <lz4.h>
#include <snappy-c.h>

#define CHUNK_SIZE 218422 /* what fits the 256 KiB buffer of Hadoop's reader at worst */
#define HEADER 8
#define LZ4_FRAME_MAGIC 0x04224d18
#define MAX_EXPANSION 256 /* none of the three packs a run more tightly */

typedef gssize (*Expand)(const guint8 *packed, gsize length, guint8 *plain, gsize room);

typedef struct {
    guint32 left;   /* plain bytes of this block still to come */
    guint32 stored; /* the length of the next chunk, once it is known */
    guint8 *plain;
    gsize capacity;
} State;

static gboolean frame(DrvCodecChunk *chunk, gsize stored)
{
    g_byte_array_set_size(chunk->packed, HEADER + (guint)stored);
    drv_store_be32(chunk->packed->data, chunk->plain->len);
    drv_store_be32(chunk->packed->data + 4, (guint32)stored);
    return stored > 0;
}

static gboolean snappy_pack(DrvCodecChunk *chunk)
{
    size_t stored = snappy_max_compressed_length(chunk->plain->len);

    g_byte_array_set_size(chunk->packed, HEADER + (guint)stored);
    return snappy_compress((char *)chunk->plain->data, chunk->plain->len, (char *)chunk->packed->data + HEADER,
                           &stored) == SNAPPY_OK &&
           frame(chunk, stored);
}

static gboolean lz4_pack(DrvCodecChunk *chunk)
{
    int length = (int)chunk->plain->len, room = LZ4_compressBound(length);

    g_byte_array_set_size(chunk->packed, HEADER + room);
    return frame(chunk,
                 LZ4_compress_default((char *)chunk->plain->data, (char *)chunk->packed->data + HEADER, length, room));
}

static gboolean lzo_pack(DrvCodecChunk *chunk)
{
    g_byte_array_set_size(chunk->packed, HEADER);
    return drv_lzo_compress(chunk->plain, chunk->packed) && frame(chunk, chunk->packed->len - HEADER);
}

/* Hadoop stops reading at an empty block, so only an empty stream has one. */
static gboolean end(DrvJoint *joint, GError **error)
{
    return joint->length > 0 || drv_joint_emit(joint, "\0\0\0", 4, error);
}

static gssize snappy_expand(const guint8 *packed, gsize length, guint8 *plain, gsize room)
{
    return snappy_uncompress((const char *)packed, length, (char *)plain, &room) == SNAPPY_OK ? (gssize)room : -1;
}

static gssize lz4_expand(const guint8 *packed, gsize length, guint8 *plain, gsize room)
{
    return LZ4_decompress_safe((const char *)packed, (char *)plain, (int)length, (int)room);
}

static gboolean take_length(DrvDecoding *self, guint32 length, GError **error)
{
    State *state = self->state;

    if (state->left == LZ4_FRAME_MAGIC && length > DRV_MAX_CODEC_BLOCK)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it has the format of the lz4 program, which is not Hadoop's");
    if (state->left == 0 ? length > G_MAXINT32 : length == 0 || length > DRV_MAX_CODEC_BLOCK)
        return drv_decoding_fail(self, "a block's length is impossible", error);
    *(state->left == 0 ? &state->left : &state->stored) = length;
    self->complete = state->left == 0;
    return TRUE;
}

static gboolean decode(DrvDecoding *self, DrvInput *input, Expand expand, GError **error)
{
    State *state = self->state;
    const guint8 *bytes = drv_gather(&self->gather, input, state->stored ?: 4);

    if (!bytes || state->stored == 0)
        return !bytes || take_length(self, drv_load_be32(bytes), error);
    gsize room = MIN(MIN(state->left, DRV_MAX_CODEC_BLOCK), (gsize)state->stored * MAX_EXPANSION);
    if (room > state->capacity) {
        g_free(state->plain);
        state->plain = g_malloc(room);
        state->capacity = room;
    }
    gssize length = expand(bytes, state->stored, state->plain, room);
    if (length < 0)
        return drv_decoding_fail(self, "a block is invalid", error);
    state->left -= length;
    state->stored = 0;
    self->complete = state->left == 0;
    return drv_decoding_emit(self, state->plain, length, error);
}

static gboolean snappy_decode(DrvDecoding *self, DrvInput *input, GError **error)
{
    return decode(self, input, snappy_expand, error);
}

static gboolean lz4_decode(DrvDecoding *self, DrvInput *input, GError **error)
{
    return decode(self, input, lz4_expand, error);
}

static gboolean lzo_decode(DrvDecoding *self, DrvInput *input, GError **error)
{
    return decode(self, input, drv_lzo_expand, error);
}

static void clear(gpointer state)
{
    g_free(((State *)state)->plain);
}

#define FRAMING                                                                                                        \
    .chunk_size = CHUNK_SIZE, .pack_memory = DRV_LZO_MEMORY, .end = end, .state_size = sizeof(State),                  \
    .decode_memory = 512 * DRV_KIB, .may_be_empty = TRUE, .clear = clear

const DrvCodecOps drv_snappy_ops = {FRAMING, .pack = snappy_pack, .decode = snappy_decode};
const DrvCodecOps drv_lz4_ops = {FRAMING, .pack = lz4_pack, .decode = lz4_decode};
const DrvCodecOps drv_lzo_deflate_ops = {FRAMING, .load = drv_lzo_load, .pack = lzo_pack, .decode = lzo_decode};
