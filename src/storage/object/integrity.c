#include "storage/object/integrity.h"

#include "base/bytes.h"
#include "base/thread.h"
#include "checksum/digest.h"
#include "storage/object/page.h"

#define MAX_PARTS 10000

typedef struct {
    guint64 end, fed; /* offsets in the object */
    DrvDigest *digest;
    DrvDigestValue value; /* empty until the part is whole */
} Part;

typedef struct {
    guint64 end, crc;
} Range;

struct DrvIntegrity {
    const char *name;
    DrvDigestKind kind;
    DrvDigestValue expected;
    gboolean is_composite;
    guint64 size;
    guint part_count;
    Part *parts; /* NULL for a CRC of the whole, which is combined from its ranges */

    DrvMutex mutex;
    GHashTable *ranges; /* start -> Range */
};

static const struct {
    const char *header, *name;
    DrvDigestKind kind;
    gsize length;
} checksums[] = {
    {"x-amz-checksum-crc32c", "CRC32C", DRV_DIGEST_CRC32C, 4},
    {"x-amz-checksum-crc64nvme", "CRC64NVME", DRV_DIGEST_CRC64NVME, 8},
    {"x-amz-checksum-crc32", "CRC32", DRV_DIGEST_CRC32, 4},
    {"x-amz-checksum-sha256", "SHA-256", DRV_DIGEST_SHA256, 32},
    {"x-amz-checksum-sha1", "SHA-1", DRV_DIGEST_SHA1, 20},
};

char *drv_s3_encode_crc(guint32 crc)
{
    guint8 bytes[4];

    drv_store_be32(bytes, crc);
    return g_base64_encode(bytes, sizeof bytes);
}

gboolean drv_s3_decode_crc(const char *text, guint32 *crc)
{
    gsize length = 0;
    g_autofree guint8 *bytes = text && strlen(text) == 8 ? g_base64_decode(text, &length) : NULL;

    if (length == 4)
        *crc = drv_load_be32(bytes);
    return length == 4;
}

gboolean drv_oss_crc64(const DrvHttpReply *reply, guint64 *crc)
{
    const char *text = drv_http_header(reply, "x-oss-hash-crc64ecma");

    return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, crc, NULL);
}

static gboolean take_crc64(DrvIntegrity *self, const DrvHttpReply *reply)
{
    guint64 crc = 0;

    if (!drv_oss_crc64(reply, &crc))
        return FALSE;
    self->name = "CRC-64";
    self->kind = DRV_DIGEST_CRC64XZ;
    self->expected = drv_digest_from_crc(DRV_CRC64XZ, crc);
    self->part_count = 1;
    return TRUE;
}

/* Cuts "-N" from a checksum. FALSE if that is no count of parts. */
static gboolean take_part_count(DrvIntegrity *self, char *text)
{
    char *dash = strchr(text, '-');
    guint64 count = 1;

    if (dash && !g_ascii_string_to_unsigned(dash + 1, 10, 1, MAX_PARTS, &count, NULL))
        return FALSE;
    if (dash)
        *dash = 0;
    self->is_composite = dash != NULL;
    self->part_count = count;
    return TRUE;
}

static gboolean take_checksum(DrvIntegrity *self, const DrvHttpReply *reply, char *etag)
{
    for (gsize i = 0; i < G_N_ELEMENTS(checksums); i++) {
        g_autofree char *text = g_strdup(drv_http_header(reply, checksums[i].header));
        gsize length = 0;
        if (!text || !take_part_count(self, text))
            continue;
        if (!self->is_composite && g_strcmp0(drv_http_header(reply, "x-amz-checksum-type"), "COMPOSITE") == 0 &&
            !take_part_count(self, etag))
            continue;
        g_autofree guint8 *bytes = g_base64_decode(text, &length);
        if (length == checksums[i].length) {
            self->name = checksums[i].name;
            self->kind = checksums[i].kind;
            self->expected.length = length;
            memcpy(self->expected.bytes, bytes, length);
            return TRUE;
        }
    }
    return FALSE;
}

static gboolean parse_md5(const DrvHttpReply *reply, const char *hex, DrvDigestValue *md5)
{
    if (g_str_has_prefix(drv_http_header(reply, "x-amz-server-side-encryption") ?: "", "aws:kms") ||
        drv_http_header(reply, "x-amz-server-side-encryption-customer-algorithm") ||
        drv_http_header(reply, "x-oss-server-side-encryption") ||
        !g_str_equal(drv_http_header(reply, "x-oss-object-type") ?: "Normal", "Normal"))
        return FALSE; /* then it is no MD5 */
    if (strlen(hex) != 32 || strspn(hex, "0123456789abcdefABCDEF") != 32)
        return FALSE;
    md5->length = 16;
    for (gsize i = 0; i < 16; i++)
        md5->bytes[i] = g_ascii_xdigit_value(hex[2 * i]) * 16 + g_ascii_xdigit_value(hex[2 * i + 1]);
    return TRUE;
}

gboolean drv_s3_etag_md5(const DrvHttpReply *reply, DrvDigestValue *md5)
{
    g_autofree char *etag = drv_s3_bare_etag(drv_http_header(reply, "etag"));

    return parse_md5(reply, etag, md5);
}

static gboolean take_etag(DrvIntegrity *self, const DrvHttpReply *reply, char *etag)
{
    if (!take_part_count(self, etag) || !parse_md5(reply, etag, &self->expected))
        return FALSE;
    self->name = "MD5 (its ETag)";
    self->kind = DRV_DIGEST_MD5;
    return TRUE;
}

DrvIntegrity *drv_integrity_new(const DrvHttpReply *reply, guint64 size, gboolean etag_is_md5)
{
    g_autoptr(DrvIntegrity) self = g_new0(DrvIntegrity, 1);
    g_autofree char *etag = drv_s3_bare_etag(drv_http_header(reply, "etag"));

    self->size = size;
    if (!take_crc64(self, reply) && !take_checksum(self, reply, etag) && !(etag_is_md5 && take_etag(self, reply, etag)))
        return NULL;
    if (self->is_composite || !drv_digest_is_crc(self->kind)) {
        self->parts = g_new0(Part, self->part_count);
        for (guint i = 0; i < self->part_count; i++)
            self->parts[i].end = size;
    } else if (self->kind != DRV_DIGEST_CRC32C) {
        self->ranges = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    }
    return g_steal_pointer(&self);
}

void drv_integrity_free(DrvIntegrity *self)
{
    for (guint i = 0; self->parts && i < self->part_count; i++)
        g_clear_pointer(&self->parts[i].digest, drv_digest_free);
    g_free(self->parts);
    g_clear_pointer(&self->ranges, g_hash_table_unref);
    g_free(self);
}

gboolean drv_integrity_crc32c(const DrvIntegrity *self, guint32 *crc)
{
    *crc = drv_load_be32(self->expected.bytes);
    return !self->parts && !self->ranges;
}

guint drv_integrity_part_count(const DrvIntegrity *self)
{
    return self->part_count;
}

gboolean drv_integrity_set_parts(DrvIntegrity *self, const guint64 *lengths)
{
    guint64 end = 0;

    for (guint i = 0; i < self->part_count; i++) {
        if (lengths[i] > self->size - end)
            return FALSE;
        end = self->parts[i].end = end + lengths[i];
    }
    return end == self->size;
}

DrvReadOrder drv_integrity_order(const DrvIntegrity *self, guint64 *alignment)
{
    if (!self->parts)
        return self->ranges ? DRV_READ_ALL : DRV_READ_FREE;
    *alignment = self->parts[0].end;
    for (guint i = 1; i < self->part_count; i++) {
        if (self->parts[i].end != MIN((i + 1) * self->parts[0].end, self->size))
            *alignment = self->size;
    }
    return DRV_READ_ALIGNED;
}

static guint part_at(const DrvIntegrity *self, guint64 offset)
{
    guint low = 0, high = self->part_count - 1;

    while (low < high) {
        guint middle = (low + high) / 2;
        if (self->parts[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static guint64 part_start(const DrvIntegrity *self, guint index)
{
    return index > 0 ? self->parts[index - 1].end : 0;
}

/* A part that is entered anywhere but at its start or where it was left stays without a value, and fails the check. */
static gsize feed_part(DrvIntegrity *self, guint64 offset, const guint8 *bytes, gsize length)
{
    guint index = part_at(self, offset);
    Part *part = &self->parts[index];
    gsize step = MIN(length, part->end - offset);

    if (offset == part_start(self, index) || offset != part->fed) {
        g_clear_pointer(&part->digest, drv_digest_free);
        part->digest = offset == part_start(self, index) ? drv_digest_new(self->kind) : NULL;
        part->value.length = 0;
    }
    part->fed = offset + step;
    if (part->digest)
        drv_digest_update(part->digest, bytes, step);
    if (part->digest && part->fed == part->end) {
        part->value = drv_digest_finish(part->digest);
        g_clear_pointer(&part->digest, drv_digest_free);
    }
    return step;
}

void drv_integrity_feed(DrvIntegrity *self, DrvIntegrityCursor *cursor, const guint8 *bytes, gsize length)
{
    length = MIN(length, self->size - cursor->offset);
    if (self->ranges)
        cursor->crc = drv_crc_update((DrvCrcKind)self->kind, cursor->crc, bytes, length);
    for (gsize done = 0; self->parts && done < length;)
        done += feed_part(self, cursor->offset + done, bytes + done, length - done);
    cursor->offset += length;
}

void drv_integrity_end_range(DrvIntegrity *self, const DrvIntegrityCursor *cursor)
{
    Range range = {cursor->offset, cursor->crc};

    DRV_GUARD(&self->mutex);
    if (self->ranges && range.end > cursor->start)
        g_hash_table_replace(self->ranges, g_memdup2(&cursor->start, sizeof cursor->start),
                             g_memdup2(&range, sizeof range));
}

static DrvDigestValue combine_ranges(const DrvIntegrity *self)
{
    guint64 crc = 0;

    for (guint64 offset = 0; offset < self->size;) {
        const Range *range = g_hash_table_lookup(self->ranges, &offset);
        if (!range)
            return (DrvDigestValue){0};
        crc = drv_crc_combine((DrvCrcKind)self->kind, crc, range->crc, range->end - offset);
        offset = range->end;
    }
    return drv_digest_from_crc((DrvCrcKind)self->kind, crc);
}

static DrvDigestValue combine_parts(const DrvIntegrity *self)
{
    g_autoptr(DrvDigest) outer = drv_digest_new(self->kind);

    for (guint i = 0; i < self->part_count; i++) {
        DrvDigestValue value =
            self->parts[i].end == part_start(self, i) ? drv_digest_of(self->kind, "", 0) : self->parts[i].value;
        if (!self->is_composite || value.length == 0)
            return value;
        drv_digest_update(outer, value.bytes, value.length);
    }
    return drv_digest_finish(outer);
}

gboolean drv_integrity_check(DrvIntegrity *self, guint32 crc, GError **error)
{
    DrvDigestValue found = self->parts    ? combine_parts(self)
                           : self->ranges ? combine_ranges(self)
                                          : drv_digest_from_crc(DRV_CRC32C, crc);

    if (drv_digest_equal(&found, &self->expected))
        return TRUE;
    drv_error_set(error, DRV_ERROR_CHECKSUM, "checksum mismatch: what arrived does not have the object's %s",
                  self->name);
    if (self->kind == DRV_DIGEST_MD5)
        return drv_hint(error, "the object or the way from it is damaged; if this store's ETags are no MD5s, add -D "
                               "drover.s3.etag.is.md5=false");
    return drv_hint(error, "the object or the way from it is damaged");
}
