/* OSS knows a CRC-64 and no CRC32C, and tells its CRCs only afterwards. So each part's is compared before the upload is
 * completed, and the whole object's after. */
#include "storage/object/oss_writer.h"

#include "base/context.h"
#include "checksum/crc.h"
#include "storage/object/integrity.h"

static guint64 whole_crc64(const DrvObjectWriter *self)
{
    guint64 crc = 0;

    for (guint i = 0; i < self->base.part_count; i++)
        crc = drv_crc_combine(DRV_CRC64XZ, crc, self->crc64s[i], drv_writer_part_length(&self->base, i));
    return crc;
}

gboolean drv_oss_put_part(DrvObjectWriter *self, guint index, DrvPayload *payload, GError **error)
{
    if (!drv_payload_sum(payload, error))
        return FALSE;
    if (self->etags[index] && self->crc64s[index] == payload->crc64)
        return TRUE; /* a dead run has sent just these bytes */
    g_clear_pointer(&self->etags[index], g_free);
    self->crc64s[index] = payload->crc64;
    self->etags[index] = drv_upload_put(&self->upload, index, payload, error);
    return self->etags[index] != NULL;
}

gboolean drv_oss_prepare(DrvObjectWriter *self, GError **error)
{
    DrvWriter *base = &self->base;

    if (base->spec.has_crc && base->spec.crc != base->crc)
        return drv_fail(error, DRV_ERROR_CHECKSUM, "checksum mismatch: the source had the CRC32C %08x, and gave %08x",
                        base->spec.crc, base->crc);
    if (!self->upload.token || self->is_published)
        return TRUE;
    char *token = g_strdup_printf("%c%08x%016" G_GINT64_MODIFIER "x%s", DRV_UPLOAD_PREPARED, base->crc,
                                  whole_crc64(self), drv_upload_id(self->upload.token));
    g_free(base->handle.token);
    self->upload.token = base->handle.token = token;
    return TRUE;
}

/* The CRC32C, and then the CRC-64, in a prepared token. */
static guint64 token_field(const char *token, gsize start, gsize length)
{
    g_autofree char *digits = g_strndup(token + start, length);

    return g_ascii_strtoull(digits, NULL, 16);
}

static gboolean is_published(const DrvObjectWriter *self)
{
    const DrvEntry entry = {.path = self->upload.path, .version = ""};
    g_autoptr(DrvHttpReply) reply = drv_s3_head(self->upload.s3, &entry, 0, NULL);
    guint64 crc = 0;

    return reply && drv_oss_crc64(reply, &crc) && crc == token_field(self->upload.token, 9, 16) &&
           g_ascii_strtoull(drv_http_header(reply, "content-length") ?: "", NULL, 10) == self->base.spec.size;
}

gboolean drv_oss_complete(DrvObjectWriter *self, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvHttpReply) reply = NULL;
    guint64 crc = 0;

    if (self->is_published)
        return TRUE;
    reply = drv_upload_send_completion(&self->upload, &self->base, self->etags, &local);
    if (!reply) /* the upload is gone once it is complete, so this is also what a lost reply looks like */
        return (drv_error_is(local, DRV_ERROR_NOT_FOUND) && is_published(self)) || drv_propagate(error, &local);
    if (!drv_oss_crc64(reply, &crc) || crc == whole_crc64(self))
        return TRUE;
    return drv_s3_withdraw(self->upload.s3, self->upload.path, error) &&
           drv_fail(error, DRV_ERROR_CHECKSUM, "checksum mismatch: the store joined the parts to another CRC-64");
}

/* The parts' own CRC32Cs are lost. Zeros before the whole's combine to the same. */
static void finish_all(DrvObjectWriter *self)
{
    DrvWriter *base = &self->base;

    for (guint i = 0; i < base->part_count; i++)
        base->parts[i] = (DrvPartState){TRUE, 0};
    base->parts[base->part_count - 1].crc = (guint32)token_field(self->upload.token, 1, 8);
}

gboolean drv_oss_resume(DrvObjectWriter *self, GError **error)
{
    gboolean is_prepared = drv_upload_id(self->upload.token) > self->upload.token + 1;
    g_autoptr(GError) local = NULL;
    g_autoptr(GArray) parts = drv_upload_list_parts(&self->upload, &local);
    guint found = 0;

    self->is_published = is_prepared && drv_error_is(local, DRV_ERROR_NOT_FOUND) && is_published(self);
    if (!parts && !self->is_published)
        return drv_propagate(error, &local);
    for (guint i = 0; parts && i < parts->len; i++) {
        DrvUploadedPart *part = &g_array_index(parts, DrvUploadedPart, i);
        guint index = part->number - 1;
        if (index < self->base.part_count && part->has_crc64 && part->etag && !self->etags[index] &&
            part->size == drv_writer_part_length(&self->base, index)) {
            self->etags[index] = g_steal_pointer(&part->etag);
            self->crc64s[index] = part->crc64;
            found++;
        }
    }
    if (self->is_published ||
        (is_prepared && found == self->base.part_count && whole_crc64(self) == token_field(self->upload.token, 9, 16)))
        finish_all(self);
    return TRUE;
}
