/* A SequenceFile, whose keys and values are printed. */
#include "fuzz.h"

#include "hadoop/sequence_file.h"
#include "hadoop/writable.h"

static gboolean print(const DrvSequenceHeader *header, DrvInput key, DrvInput value, G_GNUC_UNUSED gpointer data,
                      G_GNUC_UNUSED GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);

    drv_writable_print(header->key_class, key, text, NULL);
    drv_writable_print(header->value_class, value, text, NULL);
    return TRUE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(DrvSequenceReader) reader = drv_sequence_reader_new(1 << 16, print, NULL);
    g_autoptr(GError) error = NULL;
    gboolean ok = TRUE;

    for (gsize at = 0, step = size % 97 + 1; ok && at < size; at += step)
        ok = drv_sequence_reader_feed(reader, data + at, MIN(step, size - at), &error);
    g_assert((ok && drv_sequence_reader_finish(reader, &error)) == !error);
    return 0;
}
