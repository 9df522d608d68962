/* Writing gzip and zlib streams, and reading the latter. Each chunk ends on a byte and refers to nothing before it,
 * so the chunks make one member, which every reader takes. */
#include "codec/deflate.h"

#include "base/bytes.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#define ZLIB_CONST
#include <zlib.h>

#define LEVEL 1
#define LAST_BLOCK 0x03, 0x00 /* and an empty one */

typedef struct {
    struct isal_zstream stream;
    guint8 tables[ISAL_DEF_LVL1_SMALL];
} Deflater;

G_STATIC_ASSERT(sizeof(Deflater) <= DRV_DEFLATE_MEMORY);

static gboolean deflate_chunk(DrvCodecChunk *chunk)
{
    g_autofree Deflater *self = g_new(Deflater, 1);
    struct isal_zstream *stream = &self->stream;

    g_byte_array_set_size(chunk->packed, chunk->plain->len + chunk->plain->len / 16 + 1024);
    memset(self->tables, 0, sizeof self->tables); /* ISA-L reads them before it has filled them */
    isal_deflate_stateless_init(stream);
    stream->level = LEVEL;
    stream->level_buf = self->tables;
    stream->level_buf_size = sizeof self->tables;
    stream->flush = FULL_FLUSH;
    stream->next_in = chunk->plain->data;
    stream->avail_in = chunk->plain->len;
    stream->next_out = chunk->packed->data;
    stream->avail_out = chunk->packed->len;
    if (isal_deflate_stateless(stream) != COMP_OK)
        return FALSE;
    g_byte_array_set_size(chunk->packed, stream->total_out);
    return TRUE;
}

gboolean drv_gzip_pack(DrvCodecChunk *chunk)
{
    chunk->check = crc32_gzip_refl(0, chunk->plain->data, chunk->plain->len);
    return deflate_chunk(chunk);
}

/* No name and no time, so that equal input gives equal output. */
gboolean drv_gzip_begin(DrvJoint *joint, GError **error)
{
    static const guint8 header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};

    return drv_joint_emit(joint, header, sizeof header, error);
}

gboolean drv_gzip_join(DrvJoint *joint, DrvCodecChunk *chunk, GError **error)
{
    joint->check = (guint32)crc32_combine(joint->check, chunk->check, chunk->plain->len);
    return drv_joint_emit(joint, chunk->packed->data, chunk->packed->len, error);
}

gboolean drv_gzip_end(DrvJoint *joint, GError **error)
{
    guint8 trailer[10] = {LAST_BLOCK};
    guint32 numbers[] = {GUINT32_TO_LE(joint->check), GUINT32_TO_LE((guint32)joint->length)};

    memcpy(trailer + 2, numbers, sizeof numbers);
    return drv_joint_emit(joint, trailer, sizeof trailer, error);
}

static gboolean zlib_pack(DrvCodecChunk *chunk)
{
    chunk->check = isal_adler32(1, chunk->plain->data, chunk->plain->len);
    return deflate_chunk(chunk);
}

static gboolean zlib_begin(DrvJoint *joint, GError **error)
{
    joint->check = 1;
    return drv_joint_emit(joint, "\x78\x5e", 2, error);
}

static gboolean zlib_join(DrvJoint *joint, DrvCodecChunk *chunk, GError **error)
{
    joint->check = (guint32)adler32_combine(joint->check, chunk->check, chunk->plain->len);
    return drv_joint_emit(joint, chunk->packed->data, chunk->packed->len, error);
}

static gboolean zlib_end(DrvJoint *joint, GError **error)
{
    guint8 trailer[6] = {LAST_BLOCK};

    drv_store_be32(trailer + 2, joint->check);
    return drv_joint_emit(joint, trailer, sizeof trailer, error);
}

typedef struct {
    z_stream stream;
    guint8 plain[DRV_DECODE_BUFFER];
} Inflater;

/* By zlib, since ISA-L reads past the end of a stream with so short a trailer. */
static gboolean zlib_decode(DrvDecoding *self, DrvInput *input, GError **error)
{
    Inflater *state = self->state;
    z_stream *stream = &state->stream;
    int status;

    if (!stream->state && inflateInit(stream) != Z_OK)
        return drv_fail(error, DRV_ERROR_FAILED, "there is not enough memory to decompress");
    stream->next_in = input->bytes;
    stream->avail_in = (uInt)input->length;
    do {
        stream->next_out = state->plain;
        stream->avail_out = sizeof state->plain;
        status = inflate(stream, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
            return drv_decoding_fail(self, stream->msg ?: "it needs a dictionary", error);
        if (!drv_decoding_emit(self, state->plain, sizeof state->plain - stream->avail_out, error))
            return FALSE;
    } while (status == Z_OK && stream->avail_out == 0);
    drv_input_skip(input, input->length - stream->avail_in);
    self->complete = status == Z_STREAM_END && inflateReset(stream) == Z_OK;
    return TRUE;
}

static void zlib_clear(gpointer state)
{
    inflateEnd(&((Inflater *)state)->stream);
}

const DrvCodecOps drv_deflate_ops = {
    .chunk_size = DRV_DEFLATE_CHUNK,
    .pack_memory = DRV_DEFLATE_MEMORY,
    .pack = zlib_pack,
    .begin = zlib_begin,
    .join = zlib_join,
    .end = zlib_end,
    .state_size = sizeof(Inflater),
    .decode_memory = 48 * DRV_KIB,
    .decode = zlib_decode,
    .clear = zlib_clear,
};
