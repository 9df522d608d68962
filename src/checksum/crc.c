#include "checksum/crc.h"

#include "base/buffer.h"
#include "base/bytes.h"

#include <isa-l/crc.h>
#include <isa-l/crc64.h>
#include <pthread.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

/* All these CRCs are reflected: the top bit of a value is the coefficient of x^0. */
typedef struct {
    guint64 polynomial, one;
    guint64 byte_powers[64]; /* x^(8 * 2^i) */
} Field;

static Field fields[] = {
    [DRV_CRC32C] = {.polynomial = 0x82f63b78, .one = G_GUINT64_CONSTANT(1) << 31},
    [DRV_CRC32] = {.polynomial = 0xedb88320, .one = G_GUINT64_CONSTANT(1) << 31},
    [DRV_CRC64NVME] = {.polynomial = G_GUINT64_CONSTANT(0x9a6c9329ac4bc9b5), .one = G_GUINT64_CONSTANT(1) << 63},
    [DRV_CRC64XZ] = {.polynomial = G_GUINT64_CONSTANT(0xc96c5795d7870f42), .one = G_GUINT64_CONSTANT(1) << 63},
};
static guint32 chunk_shift[4][256]; /* each byte of a CRC32C, moved past one chunk */
static guint64 nvme_table[256];
static guint64 nvme_fold[2]; /* move the two halves of 16 bytes forward by 64 bytes */

static guint64 multiply(const Field *field, guint64 a, guint64 b)
{
    guint64 product = 0;

    for (guint64 bit = field->one; bit; bit >>= 1) {
        product ^= a & bit ? b : 0;
        b = b >> 1 ^ (b & 1 ? field->polynomial : 0);
    }
    return product;
}

/* `value` times x^(8 * bytes) */
static guint64 shift(const Field *field, guint64 value, guint64 bytes)
{
    for (int i = 0; bytes && value; i++, bytes >>= 1) {
        if (bytes & 1)
            value = multiply(field, value, field->byte_powers[i]);
    }
    return value;
}

static void build_tables(void)
{
    for (Field *field = fields; field < fields + G_N_ELEMENTS(fields); field++) {
        field->byte_powers[0] = field->one >> 8;
        for (int i = 1; i < 64; i++)
            field->byte_powers[i] = multiply(field, field->byte_powers[i - 1], field->byte_powers[i - 1]);
    }
    const Field *nvme = &fields[DRV_CRC64NVME];
    for (guint64 byte = 0; byte < 256; byte++) {
        for (int i = 0; i < 4; i++)
            chunk_shift[i][byte] = (guint32)shift(&fields[DRV_CRC32C], byte << 8 * i, DRV_CHUNK);
        nvme_table[byte] = shift(nvme, byte, 1);
    }
    /* A carry-less product of reflected values is one bit off, so these are x^575 and x^511. */
    nvme_fold[0] = shift(nvme, nvme->one >> 7, 71);
    nvme_fold[1] = shift(nvme, nvme->one >> 7, 63);
}

static void need_tables(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, build_tables);
}

static guint64 nvme_bytes(guint64 state, const guint8 *data, gsize length)
{
    for (gsize i = 0; i < length; i++)
        state = state >> 8 ^ nvme_table[(state ^ data[i]) & 255];
    return state;
}

#ifdef __x86_64__
/* Folds `blocks` of 64 bytes into one with the same remainder. */
__attribute__((target("pclmul"))) static guint64 nvme_blocks(guint64 state, const guint8 *data, gsize blocks)
{
    const __m128i factors = _mm_loadu_si128((const __m128i *)nvme_fold);
    __m128i lanes[4];

    memcpy(lanes, data, sizeof lanes);
    lanes[0] ^= _mm_cvtsi64_si128((long long)state);
    for (gsize block = 1; block < blocks; block++) {
        for (gsize i = 0; i < 4; i++) {
            lanes[i] = _mm_clmulepi64_si128(lanes[i], factors, 0x00) ^ _mm_clmulepi64_si128(lanes[i], factors, 0x11) ^
                       _mm_loadu_si128((const __m128i *)(data + 64 * block + 16 * i));
        }
    }
    return nvme_bytes(0, (const guint8 *)lanes, sizeof lanes);
}
#endif

/* ISA-L has this CRC only from release 2.31. */
static guint64 crc64_nvme(guint64 crc, const guint8 *data, gsize length)
{
    guint64 state = ~crc;
    gsize folded = 0;

    need_tables();
#ifdef __x86_64__
    if (length >= 128 && __builtin_cpu_supports("pclmul")) {
        folded = length / 64 * 64;
        state = nvme_blocks(state, data, length / 64);
    }
#endif
    return ~nvme_bytes(state, data + folded, length - folded);
}

guint32 drv_crc32c(guint32 crc, const void *data, gsize length)
{
    const gsize most = 1 << 30; /* ISA-L takes an int */

    for (gsize done = 0; done < length; done += most)
        crc = ~crc32_iscsi((guint8 *)data + done, (int)MIN(length - done, most), ~crc);
    return crc;
}

guint64 drv_crc_update(DrvCrcKind kind, guint64 crc, const void *data, gsize length)
{
    if (kind == DRV_CRC32C)
        return drv_crc32c((guint32)crc, data, length);
    if (kind == DRV_CRC64XZ)
        return crc64_ecma_refl(crc, data, length);
    return kind == DRV_CRC32 ? crc32_gzip_refl((guint32)crc, data, length) : crc64_nvme(crc, data, length);
}

guint64 drv_crc_combine(DrvCrcKind kind, guint64 first, guint64 second, guint64 second_length)
{
    need_tables();
    return shift(&fields[kind], first, second_length) ^ second;
}

guint32 drv_crc32c_combine(guint32 first, guint32 second, guint64 second_length)
{
    return (guint32)drv_crc_combine(DRV_CRC32C, first, second, second_length);
}

void drv_crc_sum_chunks(DrvCrcKind kind, const guint8 *data, gsize length, gsize chunk, guint8 *sums)
{
    for (gsize at = 0; at < length; at += chunk, sums += 4)
        drv_store_be32(sums, (guint32)drv_crc_update(kind, 0, data + at, MIN(chunk, length - at)));
}

gboolean drv_crc_check_chunks(DrvCrcKind kind, const guint8 *data, gsize length, gsize chunk, const guint8 *sums)
{
    for (gsize at = 0; at < length; at += chunk, sums += 4) {
        if (drv_load_be32(sums) != drv_crc_update(kind, 0, data + at, MIN(chunk, length - at)))
            return FALSE;
    }
    return TRUE;
}

guint32 drv_crc32c_add_chunks(guint32 crc, const guint8 *sums, gsize count)
{
    need_tables();
    for (gsize i = 0; i < count; i++) {
        crc = chunk_shift[0][crc & 255] ^ chunk_shift[1][crc >> 8 & 255] ^ chunk_shift[2][crc >> 16 & 255] ^
              chunk_shift[3][crc >> 24] ^ drv_load_be32(sums + 4 * i);
    }
    return crc;
}
