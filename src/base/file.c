#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

void drv_fd_close(DrvFd fd)
{
    int before = errno;

    if (fd >= 0)
        close(fd);
    errno = before;
}

gssize drv_fd_read_at(int fd, void *data, gsize length, guint64 offset)
{
    gsize done = 0;

    while (done < length) {
        gssize count = pread(fd, (char *)data + done, length - done, (off_t)(offset + done));
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return -1;
        done += MAX(count, 0);
    }
    return (gssize)done;
}

gboolean drv_fd_write_at(int fd, const void *data, gsize length, guint64 offset)
{
    for (gsize done = 0; done < length;) {
        gssize count = pwrite(fd, (const char *)data + done, length - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return FALSE;
        done += MAX(count, 0);
    }
    return TRUE;
}

int drv_fd_scratch(void)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "drover-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);

    if (fd >= 0)
        unlink(path);
    return fd;
}
