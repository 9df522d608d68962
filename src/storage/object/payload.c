#include "storage/object/payload.h"

#include "base/bytes.h"
#include "base/file.h"
#include "base/units.h"
#include "checksum/digest.h"
#include "storage/object/integrity.h"

#include <errno.h>

static gboolean fail_spill(GError **error)
{
    drv_error_set_errno(error, errno, "cannot hold a part in %s", g_get_tmp_dir());
    return drv_hint(
        error,
        "parts of this file are larger than --memory allows: raise that, or set TMPDIR to a directory with free space");
}

gboolean drv_payload_add(DrvPayload *self, DrvBuffer *buffer, gboolean is_all, GError **error)
{
    if (is_all) {
        self->buffer = drv_buffer_ref(buffer);
    } else {
        self->spill = self->spill < 0 ? drv_fd_scratch() : self->spill;
        if (self->spill < 0 || !drv_fd_write_at(self->spill, buffer->data, buffer->length, self->length))
            return fail_spill(error);
    }
    self->length += buffer->length;
    return TRUE;
}

void drv_payload_clear(DrvPayload *self)
{
    g_clear_pointer(&self->buffer, drv_buffer_unref);
    drv_fd_close(self->spill);
    *self = DRV_PAYLOAD_INIT;
}

/* The digest is all that the store will check, so the bytes under it are checked against the CRC in the same pass. */
static gboolean digest_bytes(const DrvPayload *self, DrvDigestKind kind, DrvDigestValue *value, GError **error)
{
    g_autoptr(DrvDigest) digest = drv_digest_new(kind);
    guint8 spilled[32 * DRV_KIB];
    guint32 crc = 0;

    for (guint64 at = 0, step = 0; at < self->length; at += step) {
        step = MIN(self->length - at, sizeof spilled);
        const guint8 *bytes = self->buffer ? self->buffer->data + at : spilled;
        if (!self->buffer && drv_fd_read_at(self->spill, spilled, step, at) != (gssize)step)
            return fail_spill(error);
        drv_digest_update(digest, bytes, step);
        crc = drv_crc32c(crc, bytes, step);
    }
    *value = drv_digest_finish(digest);
    return crc == self->crc ||
           drv_fail(error, DRV_ERROR_CHECKSUM, "checksum mismatch: a part changed while it was held");
}

static char *encode_md5(const DrvPayload *self, GError **error)
{
    DrvDigestValue md5;

    return digest_bytes(self, DRV_DIGEST_MD5, &md5, error) ? g_base64_encode(md5.bytes, md5.length) : NULL;
}

gboolean drv_payload_sum(DrvPayload *self, GError **error)
{
    DrvDigestValue value;

    if (!digest_bytes(self, DRV_DIGEST_CRC64XZ, &value, error))
        return FALSE;
    self->crc64 = (guint64)drv_load_be32(value.bytes) << 32 | drv_load_be32(value.bytes + 4);
    return TRUE;
}

static gboolean compare_crc64(const DrvHttpReply *reply, gpointer payload, GError **error)
{
    guint64 crc = 0;

    return !drv_oss_crc64(reply, &crc) || crc == ((const DrvPayload *)payload)->crc64 ||
           drv_fail(error, DRV_ERROR_CHECKSUM, "checksum mismatch: the store has received bytes with another CRC-64");
}

static gboolean confirms(const DrvHttpReply *reply, const char *crc)
{
    return g_strcmp0(drv_http_header(reply, DRV_S3_CRC_HEADER), crc) == 0 || drv_oss_crc64(reply, &(guint64){0});
}

gboolean drv_s3_rejects_crcs(DrvS3 *s3, const DrvS3Call *call, const GError *error)
{
    gboolean is_about_headers =
        call->status == 501 || g_str_equal(call->code, "InvalidArgument") || g_str_equal(call->code, "InvalidRequest");

    if (!is_about_headers || !strstr(error->message, "x-amz-checksum"))
        return FALSE;
    s3->rejects_crcs = s3->ignores_crcs = TRUE;
    return TRUE;
}

DrvHttpReply *drv_payload_put(const DrvPayload *self, DrvS3 *s3, DrvS3Call *call, gboolean with_crc, GError **error)
{
    g_autofree char *crc = drv_s3_encode_crc(self->crc);
    guint own_headers = call->headers->len;

    call->body = (DrvHttpBody){self->buffer        ? self->buffer->data
                               : self->length == 0 ? (const guint8 *)""
                                                   : NULL,
                               self->spill, self->length};
    if (s3->client.settings.is_oss) {
        call->parse = compare_crc64;
        call->data = (gpointer)self;
    }
    for (;; g_ptr_array_set_size(call->headers, (int)own_headers)) {
        gboolean sends_crc = with_crc && !s3->rejects_crcs, sends_md5 = !sends_crc || s3->ignores_crcs;
        g_autofree char *md5 = sends_md5 ? encode_md5(self, error) : NULL;
        g_autoptr(GError) local = NULL;
        if (sends_md5 && !md5)
            return NULL;
        drv_pairs_add(call->headers, "content-md5", md5);
        drv_pairs_add(call->headers, DRV_S3_CRC_HEADER, sends_crc ? crc : NULL);

        g_autoptr(DrvHttpReply) reply = drv_s3_send(&s3->client, call, &local);
        if (reply && (sends_md5 || confirms(reply, crc)))
            return g_steal_pointer(&reply);
        if (reply) {
            s3->ignores_crcs = TRUE;
        } else if (!sends_crc || !drv_s3_rejects_crcs(s3, call, local)) {
            g_propagate_error(error, g_steal_pointer(&local));
            return NULL;
        }
    }
}
