/* base/file.h: whole reads and writes on a descriptor. Each returns FALSE or -1 with errno set. */
#pragma once
#include <glib.h>

/* A descriptor, or -1, that g_auto() closes. */
typedef int DrvFd;
void drv_fd_close(DrvFd fd);
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(DrvFd, drv_fd_close, -1)

/* Fewer than `length` bytes means the end of the file. */
gssize drv_fd_read_at(int fd, void *data, gsize length, guint64 offset);
gboolean drv_fd_write_at(int fd, const void *data, gsize length, guint64 offset);

/* A file under TMPDIR that has no name, and so goes with the process. */
int drv_fd_scratch(void);
