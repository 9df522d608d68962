/* Zstandard. Each chunk is a frame with its own checksum. */
#include "codec/private.h"

#include <zstd.h>
#include <zstd_errors.h>

#define MAX_WINDOW_BITS 25

typedef struct {
    ZSTD_DCtx *context;
    guint8 plain[DRV_DECODE_BUFFER];
} State;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_CCtx, ZSTD_freeCCtx)

static gboolean pack(DrvCodecChunk *chunk)
{
    g_autoptr(ZSTD_CCtx) context = ZSTD_createCCtx();
    GByteArray *packed = g_byte_array_set_size(chunk->packed, (guint)ZSTD_compressBound(chunk->plain->len));

    if (!context)
        return FALSE;
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t length = ZSTD_compress2(context, packed->data, packed->len, chunk->plain->data, chunk->plain->len);
    if (ZSTD_isError(length))
        return FALSE;
    g_byte_array_set_size(packed, (guint)length);
    return TRUE;
}

static gboolean end(DrvJoint *joint, GError **error)
{
    static const guint8 empty_frame[] = {0x28, 0xb5, 0x2f, 0xfd, 0x20, 0, 1, 0, 0};

    return joint->length > 0 || drv_joint_emit(joint, empty_frame, sizeof empty_frame, error);
}

static gboolean decode(DrvDecoding *self, DrvInput *input, GError **error)
{
    State *state = self->state;
    ZSTD_inBuffer from = {input->bytes, input->length, 0};
    ZSTD_outBuffer to;
    size_t status;

    if (!state->context) {
        state->context = ZSTD_createDCtx();
        if (!state->context)
            return drv_fail(error, DRV_ERROR_FAILED, "there is not enough memory to decompress");
        ZSTD_DCtx_setParameter(state->context, ZSTD_d_windowLogMax, MAX_WINDOW_BITS);
    }
    do {
        to = (ZSTD_outBuffer){state->plain, sizeof state->plain, 0};
        status = ZSTD_decompressStream(state->context, &to, &from);
        if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
            return drv_fail(error, DRV_ERROR_MALFORMED, "the zstd data is damaged, or has a window above 32 MiB");
        if (ZSTD_isError(status))
            return drv_decoding_fail(self, ZSTD_getErrorName(status), error);
        if (!drv_decoding_emit(self, state->plain, to.pos, error))
            return FALSE;
    } while (status != 0 && to.pos == to.size);
    drv_input_skip(input, from.pos);
    self->complete = status == 0;
    return TRUE;
}

static void clear(gpointer state)
{
    ZSTD_freeDCtx(((State *)state)->context);
}

const DrvCodecOps drv_zstd_ops = {
    .chunk_size = 2 * DRV_MIB,
    .pack_memory = 1536 * DRV_KIB,
    .pack = pack,
    .end = end,
    .state_size = sizeof(State),
    .decode_memory = 9 * DRV_MIB, /* the window of level 19 */
    .decode = decode,
    .clear = clear,
};
