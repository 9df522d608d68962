/* An Avro file, whose records are printed. */
#include "fuzz.h"

#include "hadoop/avro_text.h"

static gboolean count(G_GNUC_UNUSED const guint8 *bytes, gsize length, gpointer total, GError **error)
{
    *(gsize *)total += length;
    return *(gsize *)total < (1 << 20) || drv_fail(error, DRV_ERROR_CANCELLED, "that is enough");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(DrvAvroText) text = drv_avro_text_new(count, &(gsize){0});
    g_autoptr(GError) error = NULL;
    gboolean ok = TRUE;

    for (gsize at = 0, step = size % 997 + 100; ok && at < size; at += step)
        ok = drv_avro_text_feed(text, data + at, MIN(step, size - at), &error);
    g_assert((ok && drv_avro_text_finish(text, &error)) == !error);
    return 0;
}
