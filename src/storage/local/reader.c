#include "storage/local/private.h"

typedef struct {
    DrvReader base;
    int fd;
} Reader;

static gboolean reader_read(DrvReader *base, guint64 offset, guint64 length, DrvSink *sink, GError **error)
{
    return drv_sink_read_fd(sink, ((Reader *)base)->fd, offset, length, error);
}

/* A local file stores no checksum: the bytes that were read are the original. */
static gboolean reader_finish(DrvReader *base, G_GNUC_UNUSED guint32 crc, GError **error)
{
    char version[DRV_LOCAL_VERSION_SIZE], extra = 0;
    struct stat status;

    if (stat(base->entry->path, &status) < 0)
        return errno == ENOENT ? drv_reader_fail_changed(TRUE, error) : drv_local_fail(error);
    DrvEntry now = drv_local_entry(base->entry->path, &status, version);
    if (!drv_entry_is_same(&now, base->entry))
        return drv_reader_fail_changed(FALSE, error);
    if (now.size == 0 && read(((Reader *)base)->fd, &extra, 1) > 0)
        return drv_fail(error, DRV_ERROR_FAILED, "it has contents but no length, as the files in /proc do");
    return TRUE;
}

static void reader_free(DrvReader *base)
{
    close(((Reader *)base)->fd);
    g_free(base);
}

static const DrvReaderOps reader_ops = {reader_read, reader_finish, reader_free};

DrvReader *drv_local_open(G_GNUC_UNUSED DrvStorage *storage, const DrvEntry *entry, GError **error)
{
    g_auto(DrvFd) fd = open(entry->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe in its place must not hang us */
    char version[DRV_LOCAL_VERSION_SIZE];
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0) {
        errno == ENOENT ? drv_reader_fail_changed(TRUE, error) : drv_local_fail(error);
        return NULL;
    }
    DrvEntry now = drv_local_entry(entry->path, &status, version);
    if (now.type != DRV_ENTRY_FILE) {
        drv_reader_fail_changed(FALSE, error);
        return NULL;
    }
    Reader *self = DRV_NEW(Reader, {.ops = &reader_ops, .entry = drv_entry_copy(&now)}, g_steal_fd(&fd));
    return &self->base;
}
