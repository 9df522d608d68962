/* Parts go to their offsets in one temporary file, and are read back to be checked. A file of several parts has an
 * index beside it, with a slot for each part's CRC, from which a later run learns what is finished. */
#include "storage/local/private.h"

#include "base/bytes.h"
#include "base/path.h"
#include "base/thread.h"
#include "base/units.h"
#include "checksum/crc.h"
#include "storage/metadata.h"

#include <stdio.h>
#include <sys/xattr.h>

/* Larger writes make the page cache take large pages. Those are cheaper only if it gets them back soon. */
#define BUFFER_SIZE (32 * DRV_KIB)
#define LARGE_BUFFER_SIZE (256 * DRV_KIB)
#define WRITE_BACK_STEP (4 * DRV_MIB)
#define LARGE_FILE (4 * WRITE_BACK_STEP)
#define MAX_PARTS 10000
#define SLOT_SIZE 8 /* a big-endian 1, then the CRC32C */

typedef struct {
    DrvWriter base;
    DrvStorage *storage;
    char *temp_path; /* NULL when appending */
    int fd, index_fd;
    DrvMutex writing; /* the kernel lets one write into a file at a time, and has the others spin */
} Writer;

typedef struct {
    DrvPart base;
    guint32 stored_crc;
    guint64 sent, released; /* how much of it is on its way to the disk, and has left the page cache */
} Part;

static char *index_path(const char *temp_path)
{
    return g_strconcat(temp_path, ".parts", NULL);
}

/* Extends `crc` by what the file holds in that range. */
static gboolean read_back(const Writer *self, guint64 offset, guint64 length, guint32 *crc, GError **error)
{
    guint8 bytes[BUFFER_SIZE];

    for (gsize step = 0; length > 0 && drv_proceed(error); offset += step, length -= step) {
        step = MIN(length, sizeof bytes);
        gssize count = drv_fd_read_at(self->fd, bytes, step, self->base.start + offset);
        if (count != (gssize)step)
            return count < 0 ? drv_local_fail(error)
                             : drv_fail(error, DRV_ERROR_CHECKSUM, "the file lost bytes that were written");
        *crc = drv_crc32c(*crc, bytes, step);
    }
    return length == 0;
}

/* Space that is allocated at once costs less than page by page, and lies in one piece. A file that is written `in_one`
 * may be announced far longer than it will be. Where this fails, the writes find out whether that matters. */
static DrvPart *open_part(DrvWriter *base, guint index, G_GNUC_UNUSED GError **error)
{
    const Writer *self = (Writer *)base;

    if (self->temp_path && base->spec.size >= LARGE_FILE && !base->spec.in_one)
        (void)fallocate(self->fd, FALLOC_FL_KEEP_SIZE, (off_t)(index * base->handle.part_size),
                        (off_t)drv_writer_part_length(base, index));
    return g_malloc0(sizeof(Part));
}

/* The kernel tells of a lost write only once, so a failure here must fail the file. */
static gboolean sync_range(const Writer *self, off_t offset, guint64 length, guint flags, GError **error)
{
    if (length == 0 || sync_file_range(self->fd, offset, (off_t)length, flags) == 0)
        return TRUE;
    if (errno == ENOSYS || errno == EINVAL || errno == EOPNOTSUPP || errno == EPERM)
        return TRUE; /* the file system or a sandbox lacks the call, and the final flush does all */
    return drv_local_fail(error);
}

/* Sends the part's latest bytes to the disk, waits for those before them, and gives their pages back. So the disk works
 * while the source sends, and a large copy does not push other programs' files out of memory. */
static gboolean write_back(Part *part, guint64 written, GError **error)
{
    const Writer *self = (Writer *)part->base.writer;
    guint64 start = self->base.start + part->base.offset, earlier = part->sent - part->released;
    off_t latest_at = (off_t)(start + part->sent), earlier_at = (off_t)(start + part->released);

    if (!sync_range(self, latest_at, written - part->sent, SYNC_FILE_RANGE_WRITE, error))
        return FALSE;
    if (!sync_range(self, earlier_at, earlier, SYNC_FILE_RANGE_WAIT_BEFORE, error))
        return FALSE;
    if (earlier > 0)
        (void)posix_fadvise(self->fd, earlier_at, (off_t)earlier, POSIX_FADV_DONTNEED);
    part->released = part->sent;
    part->sent = written;
    return TRUE;
}

static gboolean write_part(DrvPart *part, DrvBuffer *buffer, GError **error)
{
    Writer *self = (Writer *)part->writer;
    guint64 offset = part->offset + part->written;

    pthread_mutex_lock(&self->writing);
    gboolean written =
        drv_fd_write_at(self->fd, buffer->data, buffer->length, self->base.start + offset) || drv_local_fail(error);
    pthread_mutex_unlock(&self->writing);
    if (!written || !read_back(self, offset, buffer->length, &((Part *)part)->stored_crc, error))
        return FALSE;
    guint64 total = part->written + buffer->length;
    if (self->base.spec.size < LARGE_FILE || total - ((Part *)part)->sent < WRITE_BACK_STEP)
        return TRUE;
    return write_back((Part *)part, total, error);
}

static gboolean close_part(DrvPart *part, guint32 crc, GError **error)
{
    const Writer *self = (Writer *)part->writer;
    guint8 slot[SLOT_SIZE];

    if (((Part *)part)->stored_crc != crc)
        return drv_fail(error, DRV_ERROR_CHECKSUM, "checksum mismatch: the file does not read back as it was written");
    drv_store_be32(slot, 1);
    drv_store_be32(slot + 4, crc);
    return self->index_fd < 0 || drv_fd_write_at(self->index_fd, slot, sizeof slot, (guint64)part->index * SLOT_SIZE) ||
           drv_local_fail(error);
}

static void free_part(DrvPart *part)
{
    g_free(part);
}

/* NFS reports a failed write as late as close(). */
static gboolean writer_prepare(DrvWriter *base, GError **error)
{
    Writer *self = (Writer *)base;
    DrvAttributes rest = base->spec.attributes;

    drv_local_set_attributes_fd(self->fd, &(DrvAttributes){.group = g_steal_pointer(&rest.group)}, NULL);
    if (*base->spec.source_stamp) /* a file system may have no extended attributes */
        (void)fsetxattr(self->fd, DRV_SOURCE_STAMP_XATTR, base->spec.source_stamp, strlen(base->spec.source_stamp), 0);
    if (!drv_local_set_attributes_fd(self->fd, &rest, error))
        return FALSE;
    return ((!base->spec.durable || fsync(self->fd) == 0) && close(g_steal_fd(&self->fd)) == 0) ||
           drv_local_fail(error);
}

static gboolean remove_file(const char *path, GError **error)
{
    return unlink(path) == 0 || errno == ENOENT || errno == ENOTDIR || drv_local_fail(error);
}

static gboolean remove_index(const char *temp_path, GError **error)
{
    g_autofree char *path = index_path(temp_path);

    return remove_file(path, error);
}

static gboolean sync_directory(const char *child, GError **error)
{
    g_autofree char *path = drv_path_parent(child);
    g_auto(DrvFd) fd = open(path, O_RDONLY | O_CLOEXEC | O_DIRECTORY);

    return (fd >= 0 && fsync(fd) == 0) || drv_local_fail(error);
}

gboolean drv_local_flush(G_GNUC_UNUSED DrvStorage *storage, const char *path, GError **error)
{
    g_auto(DrvFd) fd = open(path, O_RDONLY | O_CLOEXEC);

    return ((fd >= 0 && fsync(fd) == 0) || drv_local_fail(error)) && sync_directory(path, error);
}

static gboolean writer_publish(DrvWriter *base, GError **error)
{
    const Writer *self = (Writer *)base;

    if (self->temp_path && rename(self->temp_path, base->spec.path) < 0)
        return drv_local_fail(error);
    if (!base->spec.durable)
        drv_local_note_change(self->storage, base->spec.path);
    if (!self->temp_path)
        return TRUE;
    return (self->index_fd < 0 || remove_index(self->temp_path, error)) &&
           (!base->spec.durable || sync_directory(base->spec.path, error));
}

static gboolean writer_abort(DrvWriter *base, GError **error)
{
    const Writer *self = (Writer *)base;

    return !self->temp_path || drv_local_discard(NULL, base->spec.path, &base->handle, 0, error);
}

static void writer_free(DrvWriter *base)
{
    Writer *self = (Writer *)base;

    drv_fd_close(self->fd);
    drv_fd_close(self->index_fd);
    g_free(self->temp_path);
}

static const DrvWriterOps writer_ops = {
    .open_part = open_part,
    .write = write_part,
    .close_part = close_part,
    .free_part = free_part,
    .prepare = writer_prepare,
    .publish = writer_publish,
    .abort = writer_abort,
    .free = writer_free,
};

static DrvWriter *writer_new(DrvStorage *storage, const DrvWriteSpec *spec, guint64 part_size)
{
    Writer *self = g_new0(Writer, 1);

    drv_writer_init(&self->base, &writer_ops, spec);
    drv_writer_divide(&self->base, part_size);
    self->base.buffer_size = spec->size >= LARGE_FILE ? LARGE_BUFFER_SIZE : BUFFER_SIZE;
    self->storage = storage;
    self->fd = self->index_fd = -1;
    return &self->base;
}

static gboolean open_files(Writer *self, int flags, GError **error)
{
    flags |= O_RDWR | O_CLOEXEC | O_NOFOLLOW;
    self->temp_path = drv_path_sibling(self->base.spec.path, self->base.spec.temp_name);
    self->fd = open(self->temp_path, flags, drv_write_spec_mode(&self->base.spec));
    if (self->fd >= 0 && self->base.part_count > 1) {
        g_autofree char *path = index_path(self->temp_path);
        self->index_fd = open(path, flags, 0600);
    }
    return (self->fd >= 0 && (self->base.part_count == 1 || self->index_fd >= 0)) || drv_local_fail(error);
}

DrvWriter *drv_local_create(DrvStorage *storage, const DrvWriteSpec *spec, GError **error)
{
    guint64 least = spec->part_size ?: storage->ops->part_size;
    g_autoptr(DrvWriter) base =
        writer_new(storage, spec, drv_writer_choose_part_size(spec, least, DRV_CHUNK, MAX_PARTS));

    if (open_files((Writer *)base, O_CREAT | O_EXCL, error))
        return g_steal_pointer(&base);
    if (((Writer *)base)->fd >= 0)
        drv_writer_abort(base, NULL);
    return NULL;
}

/* The index is believed only as far as the file bears it out: a power cut may have kept one and lost the other. */
static void recover_part(Writer *self, guint index)
{
    DrvWriter *base = &self->base;
    guint8 slot[SLOT_SIZE] = {0};
    guint32 crc = 0;

    if (self->index_fd >= 0 &&
        (drv_fd_read_at(self->index_fd, slot, sizeof slot, (guint64)index * SLOT_SIZE) < 0 || drv_load_be32(slot) != 1))
        return;
    if (read_back(self, index * base->handle.part_size, drv_writer_part_length(base, index), &crc, NULL) &&
        (self->index_fd < 0 || crc == drv_load_be32(slot + 4)))
        base->parts[index] = (DrvPartState){TRUE, crc};
}

DrvWriter *drv_local_resume(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error)
{
    g_autoptr(DrvWriter) base = writer_new(storage, spec, handle->part_size);

    if (!open_files((Writer *)base, 0, error))
        return NULL;
    for (guint i = 0; i < base->part_count; i++)
        recover_part((Writer *)base, i);
    return g_steal_pointer(&base);
}

DrvWriter *drv_local_append(DrvStorage *storage, const DrvWriteSpec *spec, GError **error)
{
    g_autoptr(DrvWriter) base = writer_new(storage, spec, spec->size);
    Writer *self = (Writer *)base;
    struct stat status;

    self->fd = open(spec->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (self->fd < 0 || fstat(self->fd, &status) < 0) {
        drv_local_fail(error);
        return NULL;
    }
    if (spec->spares_links && status.st_nlink > 1)
        return drv_fail_null(error, DRV_ERROR_UNSUPPORTED, "it has other hard links");
    base->start = status.st_size;
    return g_steal_pointer(&base);
}

gboolean drv_local_discard(G_GNUC_UNUSED DrvStorage *storage, const char *path, const DrvHandle *handle,
                           G_GNUC_UNUSED gint64 started, GError **error)
{
    g_autofree char *temp_path = drv_path_sibling(path, handle->temp_name);

    return remove_file(temp_path, error) && remove_index(temp_path, error);
}
