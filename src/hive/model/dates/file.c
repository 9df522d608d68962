#include "hive/model/dates/file.h"

#include "codec/codec.h"
#include "codec/lzo.h"

#include <lz4.h>
#include <snappy-c.h>
#include <zlib.h>

#define MAX_RATIO 256 /* that Snappy, LZ4 or LZO can reach */
#define READ_AHEAD (128 * DRV_KIB)

gboolean drv_fail_damaged(GError **error)
{
    return drv_fail(error, DRV_ERROR_MALFORMED, "it is damaged, or has a block above 30 MiB");
}

gboolean drv_data_file_get(DrvDataFile *self, guint64 offset, guint64 length, DrvThriftBytes *bytes, GError **error)
{
    if (offset > self->size || length > self->size - offset || length > DRV_MAX_DATA_BLOCK)
        return drv_fail_damaged(error);
    if (offset < self->window_offset || offset + length > self->window_offset + self->window->len) {
        g_byte_array_set_size(self->window, 0);
        self->window_offset = offset;
        if (offset < self->size &&
            !self->read(self->data, offset, MIN(MAX(length, READ_AHEAD), self->size - offset), self->window, error))
            return FALSE;
    }
    *bytes = (DrvThriftBytes){self->window->data + (offset - self->window_offset), length};
    return TRUE;
}

gboolean drv_data_file_peek(DrvDataFile *self, guint64 offset, guint64 length, DrvThriftBytes *bytes, GError **error)
{
    return drv_data_file_get(self, offset, MIN(length, self->size - MIN(offset, self->size)), bytes, error);
}

static gboolean emit(const guint8 *bytes, gsize length, gpointer data, GError **error)
{
    GByteArray *plain = data;

    if (plain->len + length > DRV_MAX_DATA_BLOCK)
        return drv_fail_damaged(error);
    g_byte_array_append(plain, bytes, length);
    return TRUE;
}

static gboolean inflate_raw(DrvThriftBytes packed, GByteArray *plain, GError **error)
{
    z_stream stream = {.next_in = (Bytef *)packed.next, .avail_in = packed.left};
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

static gboolean expand_raw(const char *codec, DrvThriftBytes packed, gsize room, GByteArray *plain, GError **error)
{
    const char *input = (const char *)packed.next;
    gboolean is_snappy = g_str_equal(codec, "snappy"), is_lzo = g_str_equal(codec, "lzo");
    guint start = plain->len;
    gssize length = -1;

    if (is_lzo && !drv_lzo_load(error))
        return FALSE;
    if (is_snappy && snappy_uncompressed_length(input, packed.left, &room) != SNAPPY_OK)
        return drv_fail_damaged(error);
    room = MIN(MIN(room, MAX_RATIO * packed.left), DRV_MAX_DATA_BLOCK - start);
    g_byte_array_set_size(plain, start + room + 1);
    if (is_snappy)
        length =
            snappy_uncompress(input, packed.left, (char *)plain->data + start, &room) == SNAPPY_OK ? (gssize)room : -1;
    else if (is_lzo)
        length = drv_lzo_expand(packed.next, packed.left, plain->data + start, room);
    else
        length = LZ4_decompress_safe(input, (char *)plain->data + start, (int)packed.left, (int)room);
    g_byte_array_set_size(plain, start + MAX(length, 0));
    return length >= 0 || drv_fail_damaged(error);
}

gboolean drv_block_expand(const char *codec, DrvThriftBytes packed, guint64 room, GByteArray *plain, GError **error)
{
    if (g_str_equal(codec, "none"))
        return emit(packed.next, packed.left, plain, error);
    if (g_str_equal(codec, "raw-deflate"))
        return inflate_raw(packed, plain, error);
    if (g_str_has_prefix(codec, "raw-"))
        return expand_raw(codec + strlen("raw-"), packed, room, plain, error);
    if (!drv_codec_by_name(codec))
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "drover cannot read its compression, %s", codec);
    g_autoptr(DrvCoder) decoder = drv_decoder_new(drv_codec_by_name(codec), emit, plain, error);
    return decoder && drv_coder_write(decoder, packed.next, packed.left, error) && drv_coder_finish(decoder, error);
}

gboolean drv_file_dates_read(DrvDataFile *file, const DrvDateSearch *search, DrvFileDates *dates, GError **error)
{
    static const struct {
        const char *magic;
        gboolean (*read)(DrvDataFile *file, const DrvDateSearch *search, DrvFileDates *dates, GError **error);
    } formats[] = {[DRV_PARQUET] = {"PAR1", drv_parquet_dates},
                   [DRV_AVRO] = {"Obj\1", drv_avro_dates},
                   [DRV_ORC] = {"ORC", drv_orc_dates}};
    g_autoptr(GByteArray) window = g_byte_array_sized_new(1);
    DrvThriftBytes start = {0};

    *dates = (DrvFileDates){0};
    file->window = window;
    file->window_offset = 0;
    if (file->size < 12)
        return TRUE;
    if (!drv_data_file_get(file, 0, 4, &start, error))
        return FALSE;
    for (gsize i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (memcmp(start.next, formats[i].magic, strlen(formats[i].magic)) == 0) {
            dates->format = i;
            return formats[i].read(file, search, dates, error);
        }
    }
    return TRUE;
}
