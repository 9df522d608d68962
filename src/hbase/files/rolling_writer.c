#include "hbase/files/rolling_writer.h"

#include "base/failpoint.h"
#include "base/file.h"
#include "base/path.h"
#include "base/retry.h"
#include "base/units.h"
#include "checksum/digest.h"
#include "hbase/files/access.h"
#include "hbase/files/pending.h"
#include "storage/whole_file.h"

#include <errno.h>

#define HELD_BYTES (64 * DRV_KIB)
#define UPLOAD_BUFFER DRV_MIB

struct DrvRollingWriter {
    const DrvFolder *folder;
    char *stem;
    guint64 file_size;
    GPtrArray *files;
    guint published;

    GByteArray *first, *last;
    GByteArray *held; /* short writes, on their way to the scratch file */
    int fd;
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
                                   .fd = -1,
                                   .digest = drv_digest_new(DRV_DIGEST_SHA256)};

    return g_memdup2(&self, sizeof self);
}

void drv_rolling_writer_free(DrvRollingWriter *self)
{
    if (self->fd >= 0)
        drv_fd_close(self->fd);
    drv_digest_free(self->digest);
    g_byte_array_unref(self->first);
    g_byte_array_unref(self->last);
    g_byte_array_unref(self->held);
    g_free(self->stem);
    g_free(self);
}

static gboolean stage(DrvRollingWriter *self, const guint8 *bytes, gsize length, GError **error)
{
    if (self->fd < 0)
        self->fd = drv_fd_scratch();
    if (self->fd < 0 || !drv_fd_write_at(self->fd, bytes, length, self->staged)) {
        drv_error_set_errno(error, errno, "cannot write a scratch file under %s", g_get_tmp_dir());
        return drv_hint(error, "set TMPDIR to a directory with room for one file for each worker");
    }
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

gboolean drv_rolling_writer_emit(const guint8 *bytes, gsize length, gpointer series, GError **error)
{
    DrvRollingWriter *self = series;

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

static gboolean upload_part(const DrvRollingWriter *self, DrvWriter *writer, guint index, GError **error)
{
    g_autoptr(DrvPart) part = drv_writer_open_part(writer, index, error);

    if (!part)
        return FALSE;
    g_autoptr(DrvBuffer) buffer = drv_buffer_acquire(NULL, MIN(part->length, writer->buffer_size), 0, error);
    DrvSink sink = {.buffer = buffer, .wants_sums = writer->wants_sums, .drain = drv_part_drain, .data = part};
    for (gsize room = 0; sink.total < part->length; drv_sink_commit(&sink, room, NULL)) {
        guint8 *space = drv_sink_space(&sink, &room, error);
        if (!space)
            return FALSE;
        room = MIN(room, part->length - sink.total);
        gssize count = drv_fd_read_at(self->fd, space, room, part->offset + sink.total);
        if (count != (gssize)room)
            return drv_fail_errno(error, count < 0 ? errno : EIO, "cannot read a scratch file");
    }
    return drv_sink_flush(&sink, error) && drv_part_close(part, sink.crc, error);
}

static gboolean check_lock(const DrvFolder *folder, GError **error)
{
    return folder->takes_drafts || drv_lock_check(folder->lock, error);
}

/* As one part, so that a killed run leaves no multipart upload, which no listing would show. */
static gboolean upload(const DrvRollingWriter *self, const char *name, json_t **draft, GError **error)
{
    g_autofree char *path = drv_path_join(self->folder->path, name), *temp_name = drv_scratch_name();
    const DrvWriteSpec spec = {.path = path,
                               .temp_name = temp_name,
                               .size = self->staged,
                               .attributes = drv_folder_file_attributes(self->folder),
                               .part_size = drv_round_up(self->staged, DRV_MIB),
                               .buffer_limit = UPLOAD_BUFFER,
                               .in_one = TRUE,
                               .resumable = self->folder->takes_drafts,
                               .durable = TRUE};
    g_autoptr(DrvWriter) writer =
        check_lock(self->folder, error) ? drv_storage_create(self->folder->storage, &spec, error) : NULL;
    gboolean ok = writer != NULL;

    for (guint i = 0; ok && i < writer->part_count; i++)
        ok = upload_part(self, writer, i, error);
    ok = ok && drv_writer_prepare(writer, self->crc, error) && check_lock(self->folder, error) &&
         (spec.resumable || drv_writer_publish(writer, error));
    if (ok && spec.resumable)
        *draft = drv_file_describe_pending(writer);
    if (writer && !ok)
        drv_writer_abort(writer, NULL);
    return ok;
}

static void record_file(DrvRollingWriter *self, const char *name, json_t *draft)
{
    DrvFile *file = drv_files_add(self->files, name, self->staged);
    DrvDigestValue value = drv_digest_finish(self->digest);

    file->draft = draft;
    file->sha256 = drv_text_hex(value.bytes, value.length);
    file->first = g_bytes_new(self->first->data, self->first->len);
    file->last = g_bytes_new(self->last->data, self->last->len);
    drv_digest_free(self->digest);
    self->digest = drv_digest_new(DRV_DIGEST_SHA256);
    g_byte_array_set_size(self->first, 0);
    self->staged = self->crc = 0;
    self->published++;
}

gboolean drv_rolling_writer_roll(DrvRollingWriter *self, GError **error)
{
    DrvRetry retry = {.pause = 100 * DRV_MS, .max_pause = 5 * DRV_SECOND, .retries = 8};
    g_autofree char *name =
        self->published ? g_strdup_printf("%s-%05u", self->stem, self->published) : g_strdup(self->stem);
    g_autoptr(GError) local = NULL;
    json_t *draft = NULL;

    if (drv_rolling_writer_is_empty(self))
        return TRUE;
    if (!stage_held(self, error))
        return FALSE;
    while (!upload(self, name, &draft, &local)) {
        if (!drv_retry_again(&retry, &local))
            return drv_propagate(error, &local) || drv_folder_prefix_error(self->folder, name, error);
    }
    record_file(self, name, draft);
    return drv_failpoint("hbase-file", error);
}
