/* A file of one part is held until publish, and is then a single PUT. Any other is a multipart upload. */
#include "storage/object/oss_writer.h"

#include "base/units.h"

#define MIN_PART (5 * DRV_MIB)
#define MAX_PART (5 * DRV_GIB)
#define MAX_PARTS 10000
#define SPILL_BUFFER (4 * DRV_MIB)

typedef DrvObjectWriter Writer;

typedef struct {
    DrvPart base;
    DrvPayload payload;
} Part;

static DrvPart *open_part(G_GNUC_UNUSED DrvWriter *base, G_GNUC_UNUSED guint index, G_GNUC_UNUSED GError **error)
{
    Part *part = g_new(Part, 1);

    part->payload = DRV_PAYLOAD_INIT;
    return &part->base;
}

static gboolean write_part(DrvPart *part, DrvBuffer *buffer, GError **error)
{
    return drv_payload_add(&((Part *)part)->payload, buffer, buffer->length == part->length, error);
}

static gboolean is_oss(const Writer *self)
{
    return self->upload.s3->client.settings.is_oss;
}

static gboolean keep_etag(Writer *self, guint index, char *etag)
{
    g_free(self->etags[index]);
    self->etags[index] = etag;
    return etag != NULL;
}

static gboolean close_part(DrvPart *part, guint32 crc, GError **error)
{
    Writer *self = (Writer *)part->writer;
    DrvPayload *payload = &((Part *)part)->payload;

    payload->crc = crc;
    if (self->upload.token && is_oss(self))
        return drv_oss_put_part(self, part->index, payload, error);
    if (self->upload.token)
        return keep_etag(self, part->index, drv_upload_put(&self->upload, part->index, payload, error));
    drv_payload_clear(&self->single);
    self->single = *payload;
    *payload = DRV_PAYLOAD_INIT;
    return TRUE;
}

static void free_part(DrvPart *part)
{
    drv_payload_clear(&((Part *)part)->payload);
    g_free(part);
}

static gboolean copy_part(DrvWriter *base, guint index, DrvStorage *from, const DrvEntry *source, guint32 *crc,
                          GError **error)
{
    Writer *self = (Writer *)base;

    if (!self->upload.token || is_oss(self))
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "only parts with a CRC32C can be copied by the store");
    return keep_etag(self, index,
                     drv_upload_copy(&self->upload, index, (DrvS3 *)from, source, index * base->handle.part_size,
                                     drv_writer_part_length(base, index), crc, error));
}

/* The part's CRC-64 in hexadecimal, which only OSS has, and its ETag. */
static char *part_token(DrvWriter *base, guint index)
{
    const Writer *self = (Writer *)base;

    return g_strdup_printf("%" G_GINT64_MODIFIER "x %s", self->crc64s[index], self->etags[index]);
}

static gboolean adopt(DrvWriter *base, guint index, const char *token)
{
    Writer *self = (Writer *)base;
    char *end = NULL;

    self->crc64s[index] = g_ascii_strtoull(token, &end, 16);
    return keep_etag(self, index, *end == ' ' ? g_strdup(end + 1) : NULL);
}

/* The store has checked each part, and checks the whole as it publishes. */
static gboolean writer_prepare(DrvWriter *base, GError **error)
{
    return !is_oss((Writer *)base) || drv_oss_prepare((Writer *)base, error);
}

/* OSS answers with its CRC when the object is visible already, so there the MD5 must keep damage out. */
static gboolean put_single(Writer *self, GError **error)
{
    DrvWriteSpec spec = self->base.spec;
    g_auto(DrvS3Call) call = drv_s3_call("PUT", drv_s3_key(spec.path));
    gboolean is_damaged = FALSE;

    spec.has_crc = TRUE;
    spec.crc = self->base.crc;
    drv_s3_describe(self->upload.s3, &call, &spec);
    if (is_oss(self) && !drv_payload_sum(&self->single, error))
        return FALSE;
    g_autoptr(DrvHttpReply) reply =
        drv_payload_put(&self->single, self->upload.s3, &call, !is_oss(self), &is_damaged, error);
    if (!reply && is_damaged)
        drv_s3_withdraw(self->upload.s3, spec.path, NULL);
    return reply != NULL;
}

static gboolean writer_publish(DrvWriter *base, GError **error)
{
    Writer *self = (Writer *)base;

    if (!self->upload.token)
        return put_single(self, error);
    return is_oss(self) ? drv_oss_complete(self, error) : drv_upload_complete(&self->upload, base, self->etags, error);
}

static gboolean writer_abort(DrvWriter *base, GError **error)
{
    const Writer *self = (Writer *)base;

    return !self->upload.token || drv_upload_abort(&self->upload, error);
}

static void writer_free(DrvWriter *base)
{
    Writer *self = (Writer *)base;

    for (guint i = 0; i < self->most_parts; i++)
        g_free(self->etags[i]);
    g_free(self->crc64s);
    g_free(self->etags);
    drv_payload_clear(&self->single);
}

static const DrvWriterOps writer_ops = {
    .open_part = open_part,
    .write = write_part,
    .close_part = close_part,
    .free_part = free_part,
    .copy_part = copy_part,
    .part_token = part_token,
    .add_shared_part = adopt,
    .prepare = writer_prepare,
    .publish = writer_publish,
    .abort = writer_abort,
    .free = writer_free,
};

static DrvWriter *writer_new(DrvStorage *storage, const DrvWriteSpec *spec, guint64 part_size, char *token)
{
    Writer *self = g_new0(Writer, 1);
    DrvWriter *base = &self->base;
    guint64 largest = MIN(part_size, spec->size);

    drv_writer_init(base, &writer_ops, spec);
    drv_writer_divide(base, part_size);
    base->handle.token = token;
    base->buffer_size = !spec->buffer_limit || largest <= spec->buffer_limit ? part_size : SPILL_BUFFER;
    base->overhead = MIN(largest, DRV_HTTP_OVERHEAD);
    self->upload = (DrvUpload){(DrvS3 *)storage, base->spec.path, token};
    self->most_parts = base->part_count;
    self->crc64s = g_new0(guint64, base->part_count);
    self->etags = g_new0(char *, base->part_count);
    self->single = DRV_PAYLOAD_INIT;
    return base;
}

DrvWriter *drv_s3_create(DrvStorage *storage, const DrvWriteSpec *spec, GError **error)
{
    guint64 least = CLAMP(spec->part_size ?: storage->ops->part_size, MIN_PART, MAX_PART);
    guint64 part_size = drv_writer_choose_part_size(spec, least, DRV_CHUNK, MAX_PARTS);

    part_size = MIN(part_size, MAX_PART);
    if (drv_divide_up(spec->size, part_size) > MAX_PARTS) {
        drv_error_set(error, DRV_ERROR_FAILED, "it is larger than an object can be");
        return NULL;
    }
    if (spec->size == 0 || (spec->size <= part_size && !spec->resumable))
        return writer_new(storage, spec, part_size, NULL);
    char *token = drv_upload_start((DrvS3 *)storage, spec, error);
    return token ? writer_new(storage, spec, part_size, token) : NULL;
}

DrvWriter *drv_s3_resume(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error)
{
    if (spec->size == 0) { /* there was nothing to hold */
        DrvWriter *empty = writer_new(storage, spec, handle->part_size, NULL);
        empty->parts[0].finished = TRUE;
        return empty;
    }
    if (!handle->token || !*handle->token) {
        drv_error_set(error, DRV_ERROR_NOT_FOUND, "nothing of this file was uploaded");
        return NULL;
    }
    g_autoptr(DrvWriter) base = writer_new(storage, spec, handle->part_size, g_strdup(handle->token));
    Writer *self = (Writer *)base;

    if (is_oss(self))
        return drv_oss_resume(self, error) ? g_steal_pointer(&base) : NULL;
    gboolean was_checked_by_md5 = spec->resumable && spec->has_crc && *handle->token == DRV_UPLOAD_MD5;
    g_autoptr(GArray) parts = drv_upload_list_parts(&self->upload, error);
    for (guint i = 0; parts && i < parts->len; i++) {
        DrvUploadedPart *part = &g_array_index(parts, DrvUploadedPart, i);
        guint index = part->number - 1;
        if (index < base->part_count && (part->has_crc || was_checked_by_md5) &&
            part->size == drv_writer_part_length(base, index))
            base->parts[index] = (DrvPartState){keep_etag(self, index, g_steal_pointer(&part->etag)),
                                                was_checked_by_md5 ? 0 : part->crc};
    }
    if (was_checked_by_md5) /* zeros before the whole's CRC combine to the same */
        base->parts[base->part_count - 1].crc = spec->crc;
    return parts ? g_steal_pointer(&base) : NULL;
}

DrvWriter *drv_s3_join(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error)
{
    if (handle->token && *handle->token)
        return writer_new(storage, spec, handle->part_size, g_strdup(handle->token));
    drv_error_set(error, DRV_ERROR_NOT_FOUND, "its upload has not begun");
    return NULL;
}

gboolean drv_s3_discard(DrvStorage *storage, const char *path, const DrvHandle *handle, gint64 started, GError **error)
{
    if (handle->token && *handle->token)
        return drv_upload_abort(&(DrvUpload){(DrvS3 *)storage, path, handle->token}, error);
    return handle->part_size > 0 || drv_upload_abort_unnamed((DrvS3 *)storage, path, started, NULL, error);
}
