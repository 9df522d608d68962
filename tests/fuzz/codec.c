/* A compressed stream. The first byte picks the codec, and the second the size of the pieces that it comes in. */
#include "fuzz.h"

#include "codec/codec.h"

static gboolean count(G_GNUC_UNUSED const guint8 *bytes, gsize length, gpointer total, GError **error)
{
    return (*(gsize *)total += length) < 1 << 22 || drv_fail(error, DRV_ERROR_FAILED, "that is enough");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"gzip", "deflate", "snappy", "lz4", "zstd", "bzip2", "lzop", "lzo_deflate"};
    g_autoptr(GError) error = NULL;
    gsize total = 0;

    if (size < 2)
        return 0;
    g_autoptr(DrvCoder) decoder = drv_decoder_new(drv_codec_by_name(names[data[0] % 8]), count, &total, NULL);
    gboolean ok = TRUE;
    for (gsize at = 2, step = data[1] + 1; ok && at < size; at += step)
        ok = drv_coder_write(decoder, data + at, MIN(step, size - at), &error);
    g_assert((ok && drv_coder_finish(decoder, &error)) == !error);
    return 0;
}
