#include "hbase/files/rolling_writer.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "base/units.h"
#include "checksum/digest.h"
#include "hbase/client/background.h"
#include "hbase/files/access.h"
#include "hbase/files/pending.h"
#include "storage/whole_file.h"

#define HELD_BYTES (64 * DRV_KIB)
#define UPLOAD_BUFFER DRV_MIB

typedef struct {
    const DrvFolder *folder;
    DrvFile *file;
    DrvScratch *scratch;
    guint32 crc;
    DrvBackground background;
} Upload;

struct DrvRollingWriter {
    const DrvFolder *folder;
    char *stem;
    guint64 file_size;
    GPtrArray *files;
    guint rolled;
    GQueue uploads; /* the oldest first */

    GByteArray *first, *last;
    GByteArray *held; /* short writes, on their way to the scratch file */
    DrvScratch *scratch;
    guint64 staged;
    guint32 crc;
    DrvDigest *digest;
};

DrvRollingWriter *drv_rolling_writer_new(const DrvFolder *folder, const char *prefix, guint number, guint64 file_size,
                                         GPtrArray *files)
{
    const DrvRollingWriter self = {.folder = folder,
                                   .stem = g_strdup_printf("%s%05u", prefix, number),
                                   .file_size = file_size,
                                   .files = files,
                                   .first = g_byte_array_new(),
                                   .last = g_byte_array_new(),
                                   .held = g_byte_array_new(),

                                   .digest = drv_digest_new(DRV_DIGEST_SHA256)};

    return g_memdup2(&self, sizeof self);
}

static gboolean await_uploads(DrvRollingWriter *self, guint leave, GError **error)
{
    while (self->uploads.length > leave) {
        g_autofree Upload *oldest = g_queue_pop_head(&self->uploads);
        if (!drv_background_finish(&oldest->background, error))
            return FALSE;
    }
    return TRUE;
}

void drv_rolling_writer_free(DrvRollingWriter *self)
{
    while (self->uploads.length > 0)
        await_uploads(self, 0, NULL);
    g_clear_pointer(&self->scratch, drv_scratch_free);
    drv_digest_free(self->digest);
    g_byte_array_unref(self->first);
    g_byte_array_unref(self->last);
    g_byte_array_unref(self->held);
    g_free(self->stem);
    g_free(self);
}

static gboolean stage(DrvRollingWriter *self, const guint8 *bytes, gsize length, GError **error)
{
    self->scratch = self->scratch ?: drv_scratch_new(error);
    if (!self->scratch || !drv_scratch_write(bytes, length, self->scratch, error))
        return FALSE;
    drv_digest_update(self->digest, bytes, length);
    self->crc = drv_crc32c(self->crc, bytes, length);
    self->staged += length;
    return TRUE;
}

static gboolean stage_held(DrvRollingWriter *self, GError **error)
{
    gboolean ok = self->held->len == 0 || stage(self, self->held->data, self->held->len, error);

    g_byte_array_set_size(self->held, 0);
    return ok;
}

gboolean drv_rolling_writer_emit(const guint8 *bytes, gsize length, gpointer rolling, GError **error)
{
    DrvRollingWriter *self = rolling;

    if (self->held->len + length > HELD_BYTES && !stage_held(self, error))
        return FALSE;
    if (length >= HELD_BYTES)
        return stage(self, bytes, length, error);
    g_byte_array_append(self->held, bytes, length);
    return TRUE;
}

void drv_rolling_writer_note_row(DrvRollingWriter *self, DrvSlice key)
{
    if (self->first->len == 0)
        drv_key_assign(self->first, key);
    drv_key_assign(self->last, key);
}

gboolean drv_rolling_writer_is_empty(const DrvRollingWriter *self)
{
    return self->staged + self->held->len == 0;
}

gboolean drv_rolling_writer_is_full(const DrvRollingWriter *self)
{
    return self->staged + self->held->len >= self->file_size;
}

/* The CRC was taken before the scratch file had the bytes, so it also finds a bad local disk. */
static gboolean publish(DrvWriter *writer, gpointer data, GError **error)
{
    const Upload *self = data;

    if (writer->crc != self->crc)
        return drv_fail(error, DRV_ERROR_CHECKSUM, "it was damaged in a temporary file in %s", g_get_tmp_dir());
    if (!self->folder->leaves_pending)
        return drv_lock_check(self->folder->lock, error) && drv_writer_publish(writer, error);
    self->file->pending = drv_file_describe_pending(writer);
    return TRUE;
}

/* As one part, so that a killed run leaves no multipart upload, which no listing would show. */
static gboolean upload(gpointer data, GError **error)
{
    Upload *self = data;
    g_autofree char *path = drv_path_join(self->folder->path, self->file->name);
    g_autoptr(DrvScratch) scratch = g_steal_pointer(&self->scratch);
    const DrvWriteSpec spec = {.path = path,
                               .attributes = drv_folder_file_attributes(self->folder),
                               .part_size = drv_round_up(self->file->size, DRV_MIB),
                               .buffer_limit = UPLOAD_BUFFER,
                               .in_one = TRUE,
                               .resumable = self->folder->leaves_pending,
                               .durable = TRUE};

    if ((!spec.resumable && !drv_lock_check(self->folder->lock, error)) ||
        !drv_storage_save_scratch_with(self->folder->storage, &spec, scratch, publish, self, error))
        return drv_folder_prefix_error(self->folder, self->file->name, error);
    return drv_failpoint("hbase-file", error);
}

static DrvFile *record_file(DrvRollingWriter *self)
{
    g_autofree char *name = self->rolled ? g_strdup_printf("%s-%05u", self->stem, self->rolled) : g_strdup(self->stem);
    DrvFile *file = drv_files_add(self->files, name, self->staged);
    DrvDigestValue value = drv_digest_finish(self->digest);

    file->sha256 = drv_text_hex(value.bytes, value.length);
    file->first = g_bytes_new(self->first->data, self->first->len);
    file->last = g_bytes_new(self->last->data, self->last->len);
    drv_digest_free(self->digest);
    self->digest = drv_digest_new(DRV_DIGEST_SHA256);
    g_byte_array_set_size(self->first, 0);
    self->staged = self->crc = 0;
    self->rolled++;
    return file;
}

gboolean drv_rolling_writer_roll(DrvRollingWriter *self, GError **error)
{
    if (drv_rolling_writer_is_empty(self))
        return TRUE;
    if (!stage_held(self, error))
        return FALSE;
    Upload *next =
        DRV_NEW(Upload, .folder = self->folder, .scratch = g_steal_pointer(&self->scratch), .crc = self->crc);
    next->file = record_file(self);
    g_queue_push_tail(&self->uploads, next);
    drv_background_start(&next->background, self->folder->uploads > 0, upload, next);
    return await_uploads(self, self->folder->uploads, error);
}

gboolean drv_rolling_writer_finish(DrvRollingWriter *self, GError **error)
{
    return drv_rolling_writer_roll(self, error) && await_uploads(self, 0, error);
}
