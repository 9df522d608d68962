/* A Parquet, Avro or ORC file, whose dates and timestamps are all looked at. */
#include "fuzz.h"

#include "hive/model/dates/file.h"

static gboolean read_bytes(gpointer data, guint64 offset, gsize length, GByteArray *bytes, G_GNUC_UNUSED GError **error)
{
    g_byte_array_append(bytes, (const guint8 *)data + offset, length);
    return TRUE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const DrvDateSearch search = {{{TRUE, TRUE, TRUE}, {TRUE, TRUE, TRUE}, {TRUE, TRUE, TRUE}}, TRUE};
    DrvFileDates dates;

    drv_file_dates_read(&(DrvDataFile){.read = read_bytes, .data = (gpointer)data, .size = size}, &search, &dates,
                        NULL);
    return 0;
}
