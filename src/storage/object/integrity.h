/* storage/object/integrity.h: checks a download against the best checksum that the object has, whoever wrote it:
 * a CRC or hash of the whole, one made of its parts' digests, or an ETag that is an MD5 of either kind. */
#pragma once
#include "storage/object/request.h"

typedef struct DrvIntegrity DrvIntegrity; /* several cursors may run at once, as its order allows */

/* From the headers of a HEAD, or of a GET of the whole object. NULL if there is nothing to check against. */
DrvIntegrity *drv_integrity_new(const DrvObjectProvider *provider, const DrvHttpReply *reply, guint64 size,
                                gboolean etag_is_md5);
void drv_integrity_free(DrvIntegrity *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvIntegrity, drv_integrity_free)

/* Above 1, the checksum is made of so many parts, whose lengths must be given before any cursor starts.
 * That fails unless they add up to the size. */
guint drv_integrity_part_count(const DrvIntegrity *self);
gboolean drv_integrity_set_parts(DrvIntegrity *self, const guint64 *lengths);

const DrvStoredChecksum *drv_integrity_stored(const DrvIntegrity *self);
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

/* Cuts "-N" from a checksum or an ETag, and gives N, or 0 without it. FALSE if that is no count of parts. */
gboolean drv_cut_part_count(char *text, guint *parts);

/* The ETag of a reply, unless it cannot be an MD5. */
gboolean drv_etag_checksum(const DrvObjectProvider *provider, const DrvHttpReply *reply, DrvStoredChecksum *checksum);
