#include "storage/object/integrity.h"

#include "base/thread.h"

#define ETAG_NAME "MD5 (its ETag)"

typedef struct {
    guint64 end, fed; /* offsets in the object */
    DrvDigest *digest;
    DrvDigestValue value; /* empty until the part is whole */
} Part;

typedef struct {
    guint64 end, crc;
} Range;

struct DrvIntegrity {
    DrvStoredChecksum stored;
    guint64 size;
    guint part_count;
    Part *parts; /* NULL for a CRC of the whole, which is combined from its ranges */

    DrvMutex mutex;
    GHashTable *ranges; /* start -> Range */
};

gboolean drv_cut_part_count(char *text, guint *parts)
{
    char *dash = strchr(text, '-');
    guint64 count = 0;

    if (dash && !g_ascii_string_to_unsigned(dash + 1, 10, 1, DRV_MAX_PARTS, &count, NULL))
        return FALSE;
    if (dash)
        *dash = 0;
    *parts = count;
    return TRUE;
}

gboolean drv_etag_checksum(const DrvObjectProvider *provider, const DrvHttpReply *reply, DrvStoredChecksum *checksum)
{
    g_autofree char *hex = drv_bare_etag(drv_http_header(reply, "etag"));

    *checksum = (DrvStoredChecksum){.name = ETAG_NAME, .kind = DRV_DIGEST_MD5, .value.length = 16};
    if (!provider->has_md5_etag || !provider->has_md5_etag(reply) || !drv_cut_part_count(hex, &checksum->parts))
        return FALSE;
    if (strlen(hex) != 32 || strspn(hex, "0123456789abcdefABCDEF") != 32)
        return FALSE;
    for (gsize i = 0; i < 16; i++)
        checksum->value.bytes[i] = g_ascii_xdigit_value(hex[2 * i]) * 16 + g_ascii_xdigit_value(hex[2 * i + 1]);
    return TRUE;
}

DrvIntegrity *drv_integrity_new(const DrvObjectProvider *provider, const DrvHttpReply *reply, guint64 size,
                                gboolean etag_is_md5)
{
    DrvStoredChecksum stored = {0};

    if (!provider->stored_checksum(reply, &stored) && !(etag_is_md5 && drv_etag_checksum(provider, reply, &stored)))
        return NULL;
    DrvIntegrity *self = DRV_NEW(DrvIntegrity, .stored = stored, .size = size, .part_count = MAX(stored.parts, 1));
    if (stored.parts > 0 || !drv_digest_is_crc(stored.kind)) {
        self->parts = g_new0(Part, self->part_count);
        for (guint i = 0; i < self->part_count; i++)
            self->parts[i].end = size;
    } else if (self->stored.kind != DRV_DIGEST_CRC32C) {
        self->ranges = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    }
    return self;
}

void drv_integrity_free(DrvIntegrity *self)
{
    for (guint i = 0; self->parts && i < self->part_count; i++)
        g_clear_pointer(&self->parts[i].digest, drv_digest_free);
    g_free(self->parts);
    g_clear_pointer(&self->ranges, g_hash_table_unref);
    g_free(self);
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

const DrvStoredChecksum *drv_integrity_stored(const DrvIntegrity *self)
{
    return &self->stored;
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
        part->digest = offset == part_start(self, index) ? drv_digest_new(self->stored.kind) : NULL;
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
        cursor->crc = drv_crc_update((DrvCrcKind)self->stored.kind, cursor->crc, bytes, length);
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
        crc = drv_crc_combine((DrvCrcKind)self->stored.kind, crc, range->crc, range->end - offset);
        offset = range->end;
    }
    return drv_digest_from_crc((DrvCrcKind)self->stored.kind, crc);
}

static DrvDigestValue combine_parts(const DrvIntegrity *self, gboolean in_hexadecimal)
{
    g_autoptr(DrvDigest) outer = drv_digest_new(self->stored.kind);

    for (guint i = 0; i < self->part_count; i++) {
        DrvDigestValue value =
            self->parts[i].end == part_start(self, i) ? drv_digest_of(self->stored.kind, "", 0) : self->parts[i].value;
        if (self->stored.parts == 0 || value.length == 0)
            return value;
        g_autofree char *hex = in_hexadecimal ? drv_text_hex(value.bytes, value.length) : NULL;
        drv_digest_update(outer, hex ? (void *)hex : value.bytes, hex ? strlen(hex) : value.length);
    }
    return drv_digest_finish(outer);
}

gboolean drv_integrity_check(DrvIntegrity *self, guint32 crc, GError **error)
{
    DrvDigestValue found = self->parts    ? combine_parts(self, FALSE)
                           : self->ranges ? combine_ranges(self)
                                          : drv_digest_from_crc(DRV_CRC32C, crc);

    /* Ozone's ETag is the MD5 of the parts' ETags as text. */
    if (self->parts && self->stored.kind == DRV_DIGEST_MD5 && !drv_digest_equal(&found, &self->stored.value))
        found = combine_parts(self, TRUE);
    if (drv_digest_equal(&found, &self->stored.value))
        return TRUE;
    drv_error_set(error, DRV_ERROR_CHECKSUM, "checksum mismatch: what arrived does not have the object's %s",
                  self->stored.name);
    if (g_str_equal(self->stored.name, ETAG_NAME))
        return drv_hint(error, "the object or the way from it is damaged; if this store's ETags are no MD5s, add -D "
                               "drover.s3.etag.is.md5=false");
    return drv_hint(error, "the object or the way from it is damaged");
}
