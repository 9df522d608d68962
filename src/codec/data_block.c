#include "codec/data_block.h"

#include "codec/codec.h"
#include "codec/lzo.h"

#include <lz4.h>
#include <snappy-c.h>
#include <zlib.h>

#define MAX_RATIO 256 /* that Snappy, LZ4 or LZO can reach */

gboolean drv_fail_damaged(GError **error)
{
    return drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged, or has a block above 30 MiB");
}

static gboolean emit(const guint8 *bytes, gsize length, gpointer data, GError **error)
{
    GByteArray *plain = data;

    if (plain->len + length > DRV_MAX_DATA_BLOCK)
        return drv_fail_damaged(error);
    g_byte_array_append(plain, bytes, length);
    return TRUE;
}

static gboolean inflate_raw(DrvInput packed, GByteArray *plain, GError **error)
{
    z_stream stream = {.next_in = (Bytef *)packed.bytes, .avail_in = packed.length};
    guint8 buffer[16384];
    int status = inflateInit2(&stream, -MAX_WBITS);

    while (status == Z_OK) {
        stream.next_out = buffer;
        stream.avail_out = sizeof buffer;
        status = inflate(&stream, Z_NO_FLUSH);
        if (!emit(buffer, sizeof buffer - stream.avail_out, plain, NULL))
            status = Z_MEM_ERROR;
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END || drv_fail_damaged(error);
}

static gboolean expand_raw(const char *codec, DrvInput packed, gsize room, GByteArray *plain, GError **error)
{
    const char *input = (const char *)packed.bytes;
    gboolean is_snappy = g_str_equal(codec, "snappy"), is_lzo = g_str_equal(codec, "lzo");
    guint start = plain->len;
    gssize length = -1;

    if (is_lzo && !drv_lzo_load(error))
        return FALSE;
    if (is_snappy && snappy_uncompressed_length(input, packed.length, &room) != SNAPPY_OK)
        return drv_fail_damaged(error);
    room = MIN(MIN(room, MAX_RATIO * packed.length), DRV_MAX_DATA_BLOCK - start);
    g_byte_array_set_size(plain, start + room + 1);
    if (is_snappy)
        length = snappy_uncompress(input, packed.length, (char *)plain->data + start, &room) == SNAPPY_OK ? (gssize)room
                                                                                                          : -1;
    else if (is_lzo)
        length = drv_lzo_expand(packed.bytes, packed.length, plain->data + start, room);
    else
        length = LZ4_decompress_safe(input, (char *)plain->data + start, (int)packed.length, (int)room);
    g_byte_array_set_size(plain, start + MAX(length, 0));
    return length >= 0 || drv_fail_damaged(error);
}

gboolean drv_block_expand(const char *codec, DrvInput packed, guint64 room, GByteArray *plain, GError **error)
{
    if (g_str_equal(codec, "none"))
        return emit(packed.bytes, packed.length, plain, error);
    if (g_str_equal(codec, "raw-deflate"))
        return inflate_raw(packed, plain, error);
    if (g_str_has_prefix(codec, "raw-"))
        return expand_raw(codec + strlen("raw-"), packed, room, plain, error);
    if (!drv_codec_by_name(codec))
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "drover cannot read its compression, %s", codec);
    g_autoptr(DrvCoder) decoder = drv_decoder_new(drv_codec_by_name(codec), emit, plain, error);
    return decoder && drv_coder_write(decoder, packed.bytes, packed.length, error) && drv_coder_finish(decoder, error);
}
