/* A lock file is held by flock(), which the kernel drops when its holder dies. */
#include "storage/local/private.h"

#include "base/context.h"
#include "base/path.h"

#include <sys/file.h>

typedef struct {
    DrvLockFile base;
    char *path;
    int fd;
} LockFile;

static gboolean lock_file_renew(DrvLockFile *base, GError **error)
{
    const LockFile *self = (LockFile *)base;
    struct stat held, named;

    if (fstat(self->fd, &held) < 0 || stat(self->path, &named) < 0)
        return errno == ENOENT ? drv_fail(error, DRV_ERROR_LOCKED, "it was removed") : drv_local_fail(error);
    return held.st_ino == named.st_ino || drv_fail(error, DRV_ERROR_LOCKED, "it was replaced");
}

static void lock_file_free(DrvLockFile *base)
{
    LockFile *self = (LockFile *)base;

    close(self->fd);
    g_free(self->path);
    g_free(self);
}

/* Between the create and the flock, a rival can take the file for dead and remove it. The lock above notices that,
 * because it renews the file before relying on it. */
DrvLockFile *drv_local_create_lock_file(DrvStorage *storage, const char *path, const char *holder, GError **error)
{
    g_autofree char *parent = drv_path_parent(path);

    if (!drv_storage_mkdir(storage, parent, error))
        return NULL;
    g_auto(DrvFd) fd = open(path, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
    if (fd < 0 || flock(fd, LOCK_EX) < 0 || !drv_fd_write_at(fd, holder, strlen(holder), 0)) {
        drv_local_fail(error);
        if (fd >= 0)
            unlink(path);
        return NULL;
    }
    LockFile *self =
        DRV_NEW(LockFile, {60 * DRV_SECOND, lock_file_renew, lock_file_free}, g_strdup(path), g_steal_fd(&fd));
    return &self->base;
}

gboolean drv_local_read_lock_file(G_GNUC_UNUSED DrvStorage *storage, const char *path, DrvLockFileState *state,
                                  GError **error)
{
    g_auto(DrvFd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    char holder[DRV_MAX_HOLDER];

    if (fd < 0)
        return drv_local_fail(error);
    state->alive = flock(fd, LOCK_SH | LOCK_NB) < 0;
    if (state->alive && errno != EWOULDBLOCK)
        return drv_local_fail(error);
    gssize length = drv_fd_read_at(fd, holder, sizeof holder, 0);
    state->holder = g_strndup(holder, MAX(length, 0));
    state->certain = TRUE;
    return TRUE;
}
