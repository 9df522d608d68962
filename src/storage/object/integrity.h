/* storage/object/integrity.h: checks a download against the best checksum that the object has, whoever wrote it:
 * a CRC or hash of the whole, one made of its parts' digests, or an ETag that is an MD5 of either kind. */
#pragma once
#include "base/http.h"
#include "checksum/digest.h"
#include "storage/reader.h"

typedef struct DrvIntegrity DrvIntegrity; /* several cursors may run at once, as its order allows */

/* From the headers of a HEAD, or of a GET of the whole object. NULL if there is nothing to check against. */
DrvIntegrity *drv_integrity_new(const DrvHttpReply *reply, guint64 size, gboolean etag_is_md5);
void drv_integrity_free(DrvIntegrity *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvIntegrity, drv_integrity_free)

/* The whole object's CRC32C, if that is what it has. */
gboolean drv_integrity_crc32c(const DrvIntegrity *self, guint32 *crc);

/* Above 1, the checksum is made of so many parts, whose lengths must be given before any cursor starts.
 * That fails unless they add up to the size. */
guint drv_integrity_part_count(const DrvIntegrity *self);
gboolean drv_integrity_set_parts(DrvIntegrity *self, const guint64 *lengths);

DrvReadOrder drv_integrity_order(const DrvIntegrity *self, guint64 *alignment);

/* Follows one range. */
typedef struct {
    guint64 start, offset;
    guint64 crc;
} DrvIntegrityCursor;

void drv_integrity_feed(DrvIntegrity *self, DrvIntegrityCursor *cursor, const guint8 *bytes, gsize length);
void drv_integrity_end_range(DrvIntegrity *self, const DrvIntegrityCursor *cursor);

/* After all ranges. `crc` is the CRC32C of the whole. */
gboolean drv_integrity_check(DrvIntegrity *self, guint32 crc, GError **error);

/* A CRC32C as S3 writes it, and back. */
char *drv_s3_encode_crc(guint32 crc);
gboolean drv_s3_decode_crc(const char *text, guint32 *crc);

/* The ETag of a reply, unless it cannot be the MD5 of the bytes. */
gboolean drv_s3_etag_md5(const DrvHttpReply *reply, DrvDigestValue *md5);

/* The CRC-64 that OSS gives in a reply, if it does. */
gboolean drv_oss_crc64(const DrvHttpReply *reply, guint64 *crc);
