/* bzip2. Hadoop before 3.1 reads only the first of several streams in a file. So each chunk is compressed to a stream
 * of one block, and the blocks, which do not end on bytes, are spliced into a single stream. */
#include "base/bytes.h"
#include "codec/private.h"

#include <bzlib.h>

#define CHUNK_SIZE 716800 /* still one block of 900,000 bytes after the first stage has added a quarter at worst */
#define HEADER "BZh9"
#define HEADER_LENGTH 4
#define END_MARK "\x17\x72\x45\x38\x50\x90"
#define MARK_LENGTH 6
#define TRAILER_BITS 80 /* the end mark and the checksum */

typedef struct {
    bz_stream stream;
    char plain[DRV_DECODE_BUFFER];
} State;

static gboolean pack(DrvCodecChunk *chunk)
{
    guint length = chunk->plain->len + chunk->plain->len / 100 + 600;
    GByteArray *packed = g_byte_array_set_size(chunk->packed, length);

    if (BZ2_bzBuffToBuffCompress((char *)packed->data, &length, (char *)chunk->plain->data, chunk->plain->len, 9, 0,
                                 0) != BZ_OK)
        return FALSE;
    g_byte_array_set_size(packed, length);
    chunk->check = drv_load_be32(packed->data + HEADER_LENGTH + MARK_LENGTH);
    return TRUE;
}

static gboolean begin(DrvJoint *joint, GError **error)
{
    return drv_joint_emit(joint, HEADER, HEADER_LENGTH, error);
}

/* Emits the first `count` bits of `bytes`, which it overwrites. */
static gboolean emit_bits(DrvJoint *joint, guint8 *bytes, gsize count, GError **error)
{
    gsize length = 0;

    for (gsize at = 0; at < count; at += 8) {
        guint width = (guint)MIN(count - at, 8);
        joint->bits = joint->bits << width | bytes[at / 8] >> (8 - width);
        joint->bit_count += width;
        if (joint->bit_count >= 8) {
            joint->bit_count -= 8;
            bytes[length++] = (guint8)(joint->bits >> joint->bit_count);
        }
    }
    return drv_joint_emit(joint, bytes, length, error);
}

static gboolean has_end_mark(const guint8 *bytes, gsize bit)
{
    for (gsize i = 0; i < MARK_LENGTH; i++) {
        const guint8 *pair = bytes + bit / 8 + i;
        if ((guint8)((pair[0] << 8 | pair[1]) >> (8 - bit % 8)) != (guint8)END_MARK[i])
            return FALSE;
    }
    return TRUE;
}

static gboolean join(DrvJoint *joint, DrvCodecChunk *chunk, GError **error)
{
    guint8 *block = chunk->packed->data + HEADER_LENGTH;
    gsize bits = (gsize)8 * (chunk->packed->len - HEADER_LENGTH) - TRAILER_BITS;

    /* Up to seven bits of padding follow the trailer. The mark does not overlap itself at such a shift. */
    for (int padding = 0; padding < 7 && !has_end_mark(block, bits); padding++)
        bits--;
    joint->check = (joint->check << 1 | joint->check >> 31) ^ chunk->check;
    return emit_bits(joint, block, bits, error);
}

static gboolean end(DrvJoint *joint, GError **error)
{
    guint8 trailer[TRAILER_BITS / 8 + 1] = END_MARK;

    drv_store_be32(trailer + MARK_LENGTH, joint->check);
    return emit_bits(joint, trailer, TRAILER_BITS + (8 - joint->bit_count) % 8, error);
}

static gboolean decode(DrvDecoding *self, DrvInput *input, GError **error)
{
    State *state = self->state;
    bz_stream *stream = &state->stream;
    int status;

    if (!stream->state && BZ2_bzDecompressInit(stream, 0, 0) != BZ_OK)
        return drv_fail(error, DRV_ERROR_FAILED, "there is not enough memory to decompress");
    stream->next_in = (char *)input->bytes;
    stream->avail_in = (guint)input->length;
    do {
        stream->next_out = state->plain;
        stream->avail_out = sizeof state->plain;
        status = BZ2_bzDecompress(stream);
        if (status != BZ_OK && status != BZ_STREAM_END)
            return drv_decoding_fail(self,
                                     status == BZ_DATA_ERROR_MAGIC ? "there is no bzip2 header where one should be"
                                                                   : "a block or its checksum is wrong",
                                     error);
        if (!drv_decoding_emit(self, state->plain, sizeof state->plain - stream->avail_out, error))
            return FALSE;
    } while (status == BZ_OK && stream->avail_out == 0);
    drv_input_skip(input, input->length - stream->avail_in);
    self->complete = status == BZ_STREAM_END && BZ2_bzDecompressEnd(stream) == BZ_OK;
    return TRUE;
}

static void clear(gpointer state)
{
    BZ2_bzDecompressEnd(&((State *)state)->stream);
}

const DrvCodecOps drv_bzip2_ops = {
    .chunk_size = CHUNK_SIZE,
    .pack_memory = 7600 * DRV_KIB,
    .pack = pack,
    .begin = begin,
    .join = join,
    .end = end,
    .state_size = sizeof(State),
    .decode_memory = 3700 * DRV_KIB,
    .decode = decode,
    .clear = clear,
};
