/* Reading gzip. The header is read here, because ISA-L 2.30 forgets its flags when it comes in two chunks. */
#include "codec/deflate.h"

#include <isa-l/igzip_lib.h>
#include <string.h>

/* The header's optional fields, in their order, are each named by a flag. */
enum { HEADER_CRC = 2, EXTRA = 4, NAME = 8, COMMENT = 16, RESERVED = 0xe0 };

typedef struct {
    gboolean in_member;
    guint fields; /* still to come */
    gsize extra;  /* bytes to pass over */
    struct inflate_state inflater;
    guint8 plain[DRV_DECODE_BUFFER];
} State;

static gboolean start_member(DrvDecoding *self, DrvInput *input, GError **error)
{
    State *state = self->state;
    const guint8 *header = drv_gather(&self->gather, input, 10);

    if (!header)
        return TRUE;
    if (memcmp(header, "\x1f\x8b\x08", 3) != 0 || header[3] & RESERVED)
        return drv_decoding_fail(self, "there is no gzip header where one should be", error);
    state->in_member = TRUE;
    state->fields = header[3] & (HEADER_CRC | EXTRA | NAME | COMMENT);
    isal_inflate_init(&state->inflater);
    state->inflater.crc_flag = ISAL_GZIP_NO_HDR_VER;
    return TRUE;
}

static void pass_field(DrvDecoding *self, DrvInput *input)
{
    State *state = self->state;

    if (state->extra > 0) {
        state->extra -= drv_input_skip(input, state->extra);
    } else if (state->fields & EXTRA) {
        const guint8 *length = drv_gather(&self->gather, input, 2);
        state->extra = length ? length[0] | length[1] << 8 : 0;
        state->fields ^= length ? EXTRA : 0;
    } else if (state->fields & (NAME | COMMENT)) {
        const guint8 *end = memchr(input->bytes, 0, input->length);
        drv_input_skip(input, end ? (gsize)(end - input->bytes) + 1 : input->length);
        if (end)
            state->fields ^= state->fields & NAME ? NAME : COMMENT;
    } else {
        state->extra = 2;
        state->fields = 0;
    }
}

static gboolean inflate_body(DrvDecoding *self, DrvInput *input, GError **error)
{
    State *state = self->state;
    struct inflate_state *inflater = &state->inflater;

    inflater->next_in = (guint8 *)input->bytes;
    inflater->avail_in = (guint32)input->length;
    do {
        inflater->next_out = state->plain;
        inflater->avail_out = sizeof state->plain;
        int status = isal_inflate(inflater);
        if (status != ISAL_DECOMP_OK)
            return drv_decoding_fail(
                self, status == ISAL_INCORRECT_CHECKSUM ? "its checksum is wrong" : "a block is invalid", error);
        if (!drv_decoding_emit(self, state->plain, sizeof state->plain - inflater->avail_out, error))
            return FALSE;
    } while (inflater->block_state != ISAL_BLOCK_FINISH && inflater->avail_out == 0);
    drv_input_skip(input, input->length - inflater->avail_in);
    self->complete = inflater->block_state == ISAL_BLOCK_FINISH;
    state->in_member = !self->complete;
    return TRUE;
}

static gboolean decode(DrvDecoding *self, DrvInput *input, GError **error)
{
    const State *state = self->state;

    if (!state->in_member)
        return start_member(self, input, error);
    if (!state->fields && state->extra == 0)
        return inflate_body(self, input, error);
    pass_field(self, input);
    return TRUE;
}

const DrvCodecOps drv_gzip_ops = {
    .chunk_size = DRV_DEFLATE_CHUNK,
    .pack_memory = DRV_DEFLATE_MEMORY,
    .pack = drv_gzip_pack,
    .begin = drv_gzip_begin,
    .join = drv_gzip_join,
    .end = drv_gzip_end,
    .state_size = sizeof(State),
    .decode = decode,
};
