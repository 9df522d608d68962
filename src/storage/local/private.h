/* storage/local/private.h: what the files of the local back end share. */
#pragma once
#include "base/file.h"
#include "storage/local/local.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRV_LOCAL_VERSION_SIZE 48

typedef struct DrvLocalChanges DrvLocalChanges; /* may be shared between threads */

typedef struct {
    DrvStorage base;
    DrvLocalChanges *changes; /* since the last flush */
} DrvLocal;

DrvLocalChanges *drv_local_changes_new(void);
void drv_local_changes_free(DrvLocalChanges *self);

/* Call it after a path was made, changed or removed. */
void drv_local_note_change(DrvStorage *storage, const char *path);
gboolean drv_local_flush_changes(DrvStorage *storage, GError **error);
gboolean drv_local_flush_tree(DrvStorage *storage, const char *path, GError **error);

/* The entry borrows `path` and `version`. */
DrvEntry drv_local_entry(const char *path, const struct stat *status, char version[DRV_LOCAL_VERSION_SIZE]);

/* Sets the error for errno. */
gboolean drv_local_fail(GError **error);
gboolean drv_local_set_attributes_fd(int fd, const DrvAttributes *attributes, GError **error);

DrvReader *drv_local_open(DrvStorage *storage, const DrvEntry *entry, GError **error);
DrvWriter *drv_local_create(DrvStorage *storage, const DrvWriteSpec *spec, GError **error);
DrvWriter *drv_local_resume(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error);
DrvWriter *drv_local_append(DrvStorage *storage, const DrvWriteSpec *spec, GError **error);
gboolean drv_local_flush(DrvStorage *storage, const char *path, GError **error);
gboolean drv_local_discard(DrvStorage *storage, const char *path, const DrvHandle *handle, gint64 started,
                           GError **error);
DrvLockFile *drv_local_create_lock_file(DrvStorage *storage, const char *path, const char *holder, GError **error);
gboolean drv_local_read_lock_file(DrvStorage *storage, const char *path, DrvLockFileState *state, GError **error);
