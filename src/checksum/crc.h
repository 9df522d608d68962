/* checksum/crc.h: CRCs, and how the CRCs of pieces give the CRC of the whole. The CRC of nothing is 0. */
#pragma once
#include <glib.h>

/* CRC-64/XZ is what OSS calls crc64ecma. */
typedef enum { DRV_CRC32C, DRV_CRC32, DRV_CRC64NVME, DRV_CRC64XZ } DrvCrcKind;

/* The CRC of the bytes that gave `crc`, followed by `data`. */
guint64 drv_crc_update(DrvCrcKind kind, guint64 crc, const void *data, gsize length);
guint32 drv_crc32c(guint32 crc, const void *data, gsize length);

/* The CRC of A followed by B, from the CRC of each and the length of B. */
guint64 drv_crc_combine(DrvCrcKind kind, guint64 first, guint64 second, guint64 second_length);
guint32 drv_crc32c_combine(guint32 first, guint32 second, guint64 second_length);

/* Writes a big-endian 32-bit CRC to `sums` for each `chunk` bytes of `data`; the last chunk may be short. */
void drv_crc_sum_chunks(DrvCrcKind kind, const guint8 *data, gsize length, gsize chunk, guint8 *sums);
gboolean drv_crc_check_chunks(DrvCrcKind kind, const guint8 *data, gsize length, gsize chunk, const guint8 *sums);

/* Extends `crc` by `count` whole chunks of DRV_CHUNK bytes, from their sums alone. */
guint32 drv_crc32c_add_chunks(guint32 crc, const guint8 *sums, gsize count);
