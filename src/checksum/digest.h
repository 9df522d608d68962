/* checksum/digest.h: every checksum that an object store may keep, behind one interface. */
#pragma once
#include "checksum/crc.h"

typedef enum {
    DRV_DIGEST_CRC32C = DRV_CRC32C,
    DRV_DIGEST_CRC32 = DRV_CRC32,
    DRV_DIGEST_CRC64NVME = DRV_CRC64NVME,
    DRV_DIGEST_CRC64XZ = DRV_CRC64XZ,
    DRV_DIGEST_MD5,
    DRV_DIGEST_SHA1,
    DRV_DIGEST_SHA256,
} DrvDigestKind;

typedef struct {
    guint8 bytes[32]; /* a CRC is big-endian */
    gsize length;
} DrvDigestValue;

typedef struct DrvDigest DrvDigest;

static inline gboolean drv_digest_is_crc(DrvDigestKind kind)
{
    return kind < DRV_DIGEST_MD5;
}

DrvDigest *drv_digest_new(DrvDigestKind kind);
void drv_digest_update(DrvDigest *self, const void *data, gsize length);

/* Nothing may be added afterwards. */
DrvDigestValue drv_digest_finish(DrvDigest *self);
void drv_digest_free(DrvDigest *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvDigest, drv_digest_free)

DrvDigestValue drv_digest_of(DrvDigestKind kind, const void *data, gsize length);
DrvDigestValue drv_digest_from_crc(DrvCrcKind kind, guint64 crc);
gboolean drv_digest_equal(const DrvDigestValue *a, const DrvDigestValue *b);
