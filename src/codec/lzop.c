/* The container of the lzop program and of hadoop-lzo's LzopCodec: a header, blocks with checksums, and an end mark. */
#include "base/bytes.h"
#include "codec/lzo.h"
#include "codec/private.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#define MAGIC "\x89LZO\0\r\n\x1a\n"
#define MAGIC_LENGTH 9
#define FIXED 25 /* the header's fields before the name: versions, method, level, flags, mode, time, name's length */
#define BLOCK_HEADER 12

enum {
    ADLER_OF_PLAIN = 0x1,
    ADLER_OF_PACKED = 0x2,
    EXTRA_FIELD = 0x40,
    CRC_OF_PLAIN = 0x100,
    CRC_OF_PACKED = 0x200,
    MULTIPART = 0x400,
    FILTER = 0x800,
    HEADER_HAS_CRC = 0x1000,
};

typedef enum { AT_HEADER, AT_NAME, AT_PLAIN_LENGTH, AT_STORED_LENGTH, AT_BLOCK } Step;

typedef struct {
    Step step;
    gsize wanted; /* by that step, unless it is the first */
    guint32 flags, header_sum, length, stored;
    guint8 *plain;
} State;

static guint32 sum(gboolean is_crc, guint32 before, const guint8 *bytes, gsize length)
{
    return is_crc ? crc32_gzip_refl(before, bytes, length) : isal_adler32(before, bytes, length);
}

static gboolean begin(DrvJoint *joint, GError **error)
{
    guint8 header[MAGIC_LENGTH + FIXED + 4] = MAGIC "\x10\x10\x20\xa0\x09\x40\x01\x05";
    guint8 *fields = header + MAGIC_LENGTH;

    drv_store_be32(fields + 8, ADLER_OF_PLAIN);
    drv_store_be32(fields + 12, 0100644);
    drv_store_be32(fields + FIXED, isal_adler32(1, fields, FIXED));
    return drv_joint_emit(joint, header, sizeof header, error);
}

static gboolean pack(DrvCodecChunk *chunk)
{
    GByteArray *plain = chunk->plain, *packed = g_byte_array_set_size(chunk->packed, BLOCK_HEADER);

    if (!drv_lzo_compress(plain, packed))
        return FALSE;
    if (packed->len - BLOCK_HEADER >= plain->len)
        g_byte_array_append(g_byte_array_set_size(packed, BLOCK_HEADER), plain->data, plain->len);
    drv_store_be32(packed->data, plain->len);
    drv_store_be32(packed->data + 4, packed->len - BLOCK_HEADER);
    drv_store_be32(packed->data + 8, isal_adler32(1, plain->data, plain->len));
    return TRUE;
}

static gboolean end(DrvJoint *joint, GError **error)
{
    return drv_joint_emit(joint, "\0\0\0", 4, error);
}

static gboolean expect(State *state, Step step, gsize wanted)
{
    state->step = step;
    state->wanted = wanted;
    return TRUE;
}

static gboolean take_header(DrvDecoding *self, const guint8 *bytes, GError **error)
{
    State *state = self->state;
    const guint8 *fields = bytes + MAGIC_LENGTH;

    if (memcmp(bytes, MAGIC, MAGIC_LENGTH) != 0)
        return drv_decoding_fail(self, "there is no lzop header where one should be", error);
    state->flags = drv_load_be32(fields + 8);
    if ((fields[0] << 8 | fields[1]) < 0x0940 || fields[6] < 1 || fields[6] > 3 ||
        state->flags & (EXTRA_FIELD | MULTIPART | FILTER))
        return drv_decoding_fail(self, "its header asks for an unknown version, method or filter", error);
    gboolean is_crc = !!(state->flags & HEADER_HAS_CRC);
    state->header_sum = sum(is_crc, !is_crc, fields, FIXED);
    return expect(state, AT_NAME, fields[FIXED - 1] + 4);
}

static gboolean take_name(DrvDecoding *self, const guint8 *bytes, GError **error)
{
    State *state = self->state;
    gsize length = state->wanted - 4;

    if (sum(!!(state->flags & HEADER_HAS_CRC), state->header_sum, bytes, length) != drv_load_be32(bytes + length))
        return drv_decoding_fail(self, "its header's checksum is wrong", error);
    return expect(state, AT_PLAIN_LENGTH, 4);
}

/* A block that is stored as it is has no checksums of its packed form. */
static gsize sums_length(const State *state)
{
    guint32 kinds = ADLER_OF_PLAIN | CRC_OF_PLAIN | (state->stored < state->length) * (ADLER_OF_PACKED | CRC_OF_PACKED);

    return (gsize)4 * __builtin_popcount(state->flags & kinds);
}

static gboolean take_block(DrvDecoding *self, const guint8 *sums, GError **error)
{
    State *state = self->state;
    const guint8 *plain = sums + sums_length(state);

    if (state->stored < state->length) {
        state->plain = g_realloc(state->plain, state->length);
        if (drv_lzo_expand(plain, state->stored, state->plain, state->length) != state->length)
            return drv_decoding_fail(self, "a block is invalid", error);
        plain = state->plain;
    }
    for (int is_crc = 0; is_crc < 2; is_crc++) {
        if (!(state->flags & (is_crc ? CRC_OF_PLAIN : ADLER_OF_PLAIN)))
            continue;
        if (sum(is_crc, !is_crc, plain, state->length) != drv_load_be32(sums))
            return drv_decoding_fail(self, "a block's checksum is wrong", error);
        sums += 4;
    }
    return expect(state, AT_PLAIN_LENGTH, 4) && drv_decoding_emit(self, plain, state->length, error);
}

static gboolean decode(DrvDecoding *self, DrvInput *input, GError **error)
{
    State *state = self->state;
    const guint8 *bytes =
        drv_gather(&self->gather, input, state->step == AT_HEADER ? MAGIC_LENGTH + FIXED : state->wanted);

    if (!bytes)
        return TRUE;
    switch (state->step) {
    case AT_HEADER:
        return take_header(self, bytes, error);
    case AT_NAME:
        return take_name(self, bytes, error);
    case AT_PLAIN_LENGTH:
        state->length = drv_load_be32(bytes);
        self->complete = state->length == 0;
        return expect(state, self->complete ? AT_HEADER : AT_STORED_LENGTH, 4);
    case AT_STORED_LENGTH:
        state->stored = drv_load_be32(bytes);
        if (state->stored == 0 || state->stored > state->length || state->length > DRV_MAX_CODEC_BLOCK)
            return drv_decoding_fail(self, "a block's length is impossible", error);
        return expect(state, AT_BLOCK, sums_length(state) + state->stored);
    default:
        return take_block(self, bytes, error);
    }
}

static void clear(gpointer state)
{
    g_free(((State *)state)->plain);
}

const DrvCodecOps drv_lzop_ops = {
    .load = drv_lzo_load,
    .chunk_size = DRV_LZO_CHUNK,
    .pack_memory = DRV_LZO_MEMORY,
    .pack = pack,
    .begin = begin,
    .end = end,
    .state_size = sizeof(State),
    .decode_memory = 512 * DRV_KIB,
    .decode = decode,
    .clear = clear,
};
