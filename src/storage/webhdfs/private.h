/* storage/webhdfs/private.h: what the files of this back end share. Each call is described in storage/storage.h. */
#pragma once
#include "storage/cluster.h"
#include "storage/webhdfs/client.h"

typedef struct {
    DrvStorage base;
    DrvWebClient *client;
    guint32 umask, replication; /* the latter is 0 for the server's own */
    guint64 block_size;
    atomic_bool lacks_batches;    /* it lists a directory only as a whole */
    atomic_bool has_plain_rename; /* it is HttpFS, which ignores a rename's options */
} DrvWebHdfs;

static inline DrvWebClient *drv_web_client_of(const DrvStorage *storage)
{
    return ((const DrvWebHdfs *)storage)->client;
}

#define DRV_WEB_VERSION_SIZE 24

/* The entry borrows from its arguments. FALSE if the JSON is no file's status. */
gboolean drv_webhdfs_entry(DrvEntry *entry, const json_t *status, const char *path, char version[DRV_WEB_VERSION_SIZE],
                           GError **error);
DrvEntry *drv_webhdfs_stat(DrvStorage *storage, const char *path, GError **error);
gboolean drv_webhdfs_list(DrvStorage *storage, const char *path, DrvListMode mode, DrvListVisit visit, gpointer data,
                          GError **error);
gboolean drv_webhdfs_is_open(const DrvEntry *entry, gboolean *is_open, GError **error);

DrvReader *drv_webhdfs_open(DrvStorage *storage, const DrvEntry *entry, GError **error);

/* The CRC32C of the bytes that the server gives for a file of that size. */
gboolean drv_webhdfs_read_crc(DrvStorage *storage, const char *path, guint64 size, guint32 *crc, GError **error);

DrvWriter *drv_webhdfs_create(DrvStorage *storage, const DrvWriteSpec *spec, GError **error);
DrvWriter *drv_webhdfs_resume(DrvStorage *storage, const DrvWriteSpec *spec, const DrvHandle *handle, GError **error);
gboolean drv_webhdfs_discard(DrvStorage *storage, const char *path, const DrvHandle *handle, gint64 started,
                             GError **error);

DrvLockFile *drv_webhdfs_create_lock_file(DrvStorage *storage, const char *path, const char *holder, GError **error);
gboolean drv_webhdfs_read_lock_file(DrvStorage *storage, const char *path, DrvLockFileState *state, GError **error);

gboolean drv_webhdfs_set_mtime(DrvStorage *storage, const char *path, gint64 milliseconds, GError **error);
gboolean drv_webhdfs_set_attributes(DrvStorage *storage, const char *path, const DrvAttributes *attributes,
                                    GError **error);
DrvAttributes *drv_webhdfs_get_attributes(const DrvEntry *entry, DrvKeep kinds, DrvAttributes known, GError **error);
GArray *drv_webhdfs_get_acl(const DrvEntry *entry, GError **error);
gboolean drv_webhdfs_edit_acl(DrvStorage *storage, const char *path, DrvAclEdit edit, const GArray *entries,
                              GError **error);
char *drv_webhdfs_get_quotas(DrvStorage *storage, const char *path, GError **error);
gboolean drv_webhdfs_set_quotas(DrvStorage *storage, const char *path, const char *text, GError **error);

extern const DrvClusterOps drv_webhdfs_cluster_ops;
