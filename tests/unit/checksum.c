#include "base/bytes.h"
#include "checksum/crc.h"
#include "storage/hdfs/datanode/erasure.h"
#include "storage/sink.h"

static guint8 *noise(gsize length)
{
    guint8 *bytes = g_malloc(length + 1);

    for (gsize i = 0; i < length; i++)
        bytes[i] = g_test_rand_int();
    return bytes;
}

static guint64 bit_by_bit(DrvCrcKind kind, const guint8 *data, gsize length)
{
    static const guint64 polynomials[] = {0x82f63b78, 0xedb88320, 0x9a6c9329ac4bc9b5};
    guint64 ones = kind == DRV_CRC64NVME ? G_MAXUINT64 : G_MAXUINT32, state = ones;

    for (gsize i = 0; i < 8 * length; i++)
        state = state >> 1 ^ ((state ^ data[i / 8] >> i % 8) & 1 ? polynomials[kind] : 0);
    return state ^ ones;
}

static void check_values(void)
{
    g_assert_cmphex(drv_crc_update(DRV_CRC32C, 0, "123456789", 9), ==, 0xe3069283);
    g_assert_cmphex(drv_crc_update(DRV_CRC32, 0, "123456789", 9), ==, 0xcbf43926);
    g_assert_cmphex(drv_crc_update(DRV_CRC64NVME, 0, "123456789", 9), ==, 0xae8b14860a799888);
}

static void any_cut_combines(void)
{
    for (int round = 0; round < 900; round++) {
        DrvCrcKind kind = round % 3;
        gsize length = g_test_rand_int_range(0, 5000), cut = g_test_rand_int_range(0, (int)length + 1);
        g_autofree guint8 *data = noise(length);
        guint64 whole = bit_by_bit(kind, data, length), first = drv_crc_update(kind, 0, data, cut);
        g_assert_cmphex(drv_crc_update(kind, first, data + cut, length - cut), ==, whole);
        g_assert_cmphex(drv_crc_combine(kind, first, drv_crc_update(kind, 0, data + cut, length - cut), length - cut),
                        ==, whole);
    }
}

static void any_flip_fails_its_chunk(void)
{
    for (int round = 0; round < 500; round++) {
        gsize length = g_test_rand_int_range(1, round % 10 ? 9000 : 200 * DRV_CHUNK),
              at = g_test_rand_int_range(0, (int)length);
        g_autofree guint8 *data = noise(length);
        guint8 sums[4 * 200];
        drv_crc_sum_chunks(DRV_CRC32C, data, length, DRV_CHUNK, sums);
        gsize start = at / DRV_CHUNK * DRV_CHUNK;
        g_assert_cmphex(drv_load_be32(sums + at / DRV_CHUNK * 4), ==,
                        bit_by_bit(DRV_CRC32C, data + start, MIN(DRV_CHUNK, length - start)));
        g_assert_true(drv_crc_check_chunks(DRV_CRC32C, data, length, DRV_CHUNK, sums));
        data[at] ^= 1 << round % 8;
        g_assert_false(drv_crc_check_chunks(DRV_CRC32C, data, length, DRV_CHUNK, sums));
    }
}

static gboolean gather_checked(DrvBuffer *buffer, gpointer gathered, G_GNUC_UNUSED GError **error)
{
    g_assert_true(drv_crc_check_chunks(DRV_CRC32C, buffer->data, buffer->length, DRV_CHUNK, buffer->sums));
    g_byte_array_append(gathered, buffer->data, buffer->length);
    return TRUE;
}

static void sink_sums_any_pieces(void)
{
    for (int round = 0; round < 300; round++) {
        gsize length = g_test_rand_int_range(1, 20000);
        g_autofree guint8 *data = noise(length);
        g_autoptr(GByteArray) gathered = g_byte_array_new();
        g_autoptr(DrvBuffer) buffer = drv_buffer_acquire(NULL, 4096, 0, NULL);
        DrvSink sink = {.buffer = buffer, .wants_sums = TRUE, .drain = gather_checked, .data = gathered};
        for (gsize at = 0, step = 0; at < length; at += step) {
            guint8 *space = drv_sink_space(&sink, &step, NULL), sums[4 * 8];
            gsize wish = g_test_rand_bit() ? 1024 : g_test_rand_int_range(1, 3000);
            step = MIN(MIN(step, wish), length - at);
            memcpy(space, data + at, step);
            drv_crc_sum_chunks(DRV_CRC32C, space, step, DRV_CHUNK, sums);
            drv_sink_commit(&sink, step, g_test_rand_bit() ? sums : NULL);
        }
        g_assert_true(drv_sink_flush(&sink, NULL));
        g_assert_cmpmem(gathered->data, gathered->len, data, length);
        g_assert_cmphex(sink.crc, ==, bit_by_bit(DRV_CRC32C, data, length));
    }
}

static void any_losses_are_rebuilt(void)
{
    static const DrvErasure codes[] = {
        {DRV_CODE_RS, 3, 2, 1024}, {DRV_CODE_RS, 6, 3, 1024}, {DRV_CODE_RS, 10, 4, 1024}, {DRV_CODE_XOR, 2, 1, 1024}};

    for (int round = 0; round < 400; round++) {
        const DrvErasure *code = &codes[round % G_N_ELEMENTS(codes)];
        gsize length = g_test_rand_int_range(1, 1025), units = code->data_units + code->parity_units;
        g_autofree guint8 *data = noise(code->data_units * length), *stripe = g_malloc0(units * length);
        guint8 *cells[DRV_MAX_UNITS];
        gboolean present[DRV_MAX_UNITS];
        DrvErasureTables tables;
        memcpy(stripe, data, code->data_units * length);
        for (gsize unit = 0; unit < DRV_MAX_UNITS; unit++) {
            cells[unit] = stripe + MIN(unit, units) * length;
            present[unit] = TRUE;
        }
        g_assert_true(drv_erasure_encoder(code, &tables, NULL));
        for (guint unit = 0; unit < code->data_units; unit++)
            drv_erasure_add(code, &tables, unit, cells[unit], length, cells + code->data_units);
        for (guint i = 0; i < code->parity_units; i++) {
            int lost = g_test_rand_int_range(0, (int)(i == 0 ? code->data_units : units));
            present[lost] = FALSE;
            memset(cells[lost], 0xee, length);
        }
        g_assert_true(drv_erasure_rebuild(code, cells, present, length, NULL));
        g_assert_cmpmem(stripe, code->data_units * length, data, code->data_units * length);
    }
}

int main(int count, char **arguments)
{
    g_test_init(&count, &arguments, NULL);
    g_test_add_func("/crc/has-the-published-check-values", check_values);
    g_test_add_func("/crc/any-cut-combines-to-the-whole", any_cut_combines);
    g_test_add_func("/crc/any-flipped-bit-fails-its-chunk", any_flip_fails_its_chunk);
    g_test_add_func("/sink/sums-pieces-of-any-size", sink_sums_any_pieces);
    g_test_add_func("/erasure/any-losses-within-parity-are-rebuilt", any_losses_are_rebuilt);
    return g_test_run();
}
