#include "checksum/digest.h"

#include <openssl/evp.h>

struct DrvDigest {
    DrvDigestKind kind;
    guint64 crc;
    EVP_MD_CTX *hash; /* NULL for a CRC */
};

DrvDigest *drv_digest_new(DrvDigestKind kind)
{
    DrvDigest *self = g_new0(DrvDigest, 1);

    self->kind = kind;
    if (!drv_digest_is_crc(kind)) {
        const EVP_MD *algorithm = kind == DRV_DIGEST_MD5    ? EVP_md5()
                                  : kind == DRV_DIGEST_SHA1 ? EVP_sha1()
                                                            : EVP_sha256();
        self->hash = EVP_MD_CTX_new();
        EVP_DigestInit_ex(self->hash, algorithm, NULL);
    }
    return self;
}

void drv_digest_update(DrvDigest *self, const void *data, gsize length)
{
    if (self->hash)
        EVP_DigestUpdate(self->hash, data, length);
    else
        self->crc = drv_crc_update((DrvCrcKind)self->kind, self->crc, data, length);
}

DrvDigestValue drv_digest_finish(DrvDigest *self)
{
    DrvDigestValue value = {0};
    unsigned length = 0;

    if (!self->hash)
        return drv_digest_from_crc((DrvCrcKind)self->kind, self->crc);
    EVP_DigestFinal_ex(self->hash, value.bytes, &length);
    value.length = length;
    return value;
}

void drv_digest_free(DrvDigest *self)
{
    EVP_MD_CTX_free(self->hash);
    g_free(self);
}

DrvDigestValue drv_digest_of(DrvDigestKind kind, const void *data, gsize length)
{
    g_autoptr(DrvDigest) digest = drv_digest_new(kind);

    drv_digest_update(digest, data, length);
    return drv_digest_finish(digest);
}

DrvDigestValue drv_digest_from_crc(DrvCrcKind kind, guint64 crc)
{
    DrvDigestValue value = {.length = kind >= DRV_CRC64NVME ? 8 : 4};

    for (gsize i = value.length; i-- > 0; crc >>= 8)
        value.bytes[i] = crc & 255;
    return value;
}

/* An algorithm that OpenSSL refuses, as MD5 in FIPS mode, gives an empty value, which equals nothing. */
gboolean drv_digest_equal(const DrvDigestValue *a, const DrvDigestValue *b)
{
    return a->length > 0 && a->length == b->length && memcmp(a->bytes, b->bytes, a->length) == 0;
}
