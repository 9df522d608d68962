/* An HFile, after one byte that chooses its compression. Its first block gets the right checksums, so that the parser
 * behind them is reached. What is read is written again, and must come back the same. */
#include "fuzz.h"

#include "base/bytes.h"
#include "checksum/crc.h"
#include "hbase/bulk/hfile.h"

#define HEADER_SIZE 33
#define CHUNK 16384

static void mend_checksums(GByteArray *file)
{
    gsize summed = file->len >= HEADER_SIZE ? drv_load_be32(file->data + HEADER_SIZE - 4) : 0;

    if (summed >= HEADER_SIZE && summed + 4 * (summed / CHUNK + 1) <= file->len)
        drv_crc_sum_chunks(DRV_CRC32C, file->data, summed, CHUNK, file->data + summed);
}

static gboolean keep_cell(const DrvCell *cell, gpointer block, G_GNUC_UNUSED GError **error)
{
    g_assert(drv_cell_is_valid(cell));
    drv_cell_append(cell, 0, block);
    return TRUE;
}

static gboolean read_cells(DrvHfileFormat format, const GByteArray *file, GByteArray *cells)
{
    g_autoptr(DrvHfileReader) reader = drv_hfile_reader_new(format, keep_cell, cells);
    g_autoptr(GError) error = NULL;
    DrvSlice rest = drv_slice_of_array(file), half = {0};

    drv_slice_take(&rest, rest.length / 2, &half);
    return drv_hfile_reader_feed(reader, half, &error) && drv_hfile_reader_feed(reader, rest, &error) &&
           drv_hfile_reader_finish(reader, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const codecs[] = {"none", "gzip", "snappy"};

    if (size == 0)
        return 0;
    const DrvHfileFormat format = {drv_codec_by_name(codecs[data[0] % G_N_ELEMENTS(codecs)]), 0, 64};
    g_autoptr(GByteArray) file = g_byte_array_append(g_byte_array_new(), data + 1, size - 1);
    g_autoptr(GByteArray) cells = g_byte_array_new(), again = g_byte_array_new();

    mend_checksums(file);
    read_cells(format, file, cells);
    if (cells->len == 0)
        return 0;

    g_autoptr(GError) error = NULL;
    g_autoptr(DrvHfileWriter) writer =
        drv_hfile_writer_new(format, drv_emit_to_array, g_byte_array_set_size(file, 0), &error);
    DrvSlice rest = drv_slice_of_array(cells);
    for (DrvCell cell; drv_cell_take(&cell, &rest);)
        g_assert(drv_hfile_writer_add(writer, &cell, &error));
    g_assert(drv_hfile_writer_finish(writer, &error) && read_cells(format, file, again));
    g_assert(drv_slice_equal(drv_slice_of_array(cells), drv_slice_of_array(again)));
    return 0;
}
