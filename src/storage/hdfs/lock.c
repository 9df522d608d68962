/* A lock is an empty file that is kept open, under the client's lease. Its holder is in an extended attribute. */
#include "storage/hdfs/open_file.h"

#include "base/path.h"
#include "storage/hdfs/hdfs.h"
#include "storage/whole_file.h"

#define CLOCK_MARGIN (5 * DRV_SECOND)
#define HOLDER_ATTRIBUTE "drover.holder"

typedef struct {
    DrvLockFile base;
    DrvHdfs *hdfs;
    char *path;
    DrvOpenFile *file;
} Lock;

static gboolean lock_renew(DrvLockFile *base, GError **error)
{
    const Lock *self = (Lock *)base;
    g_autoptr(GError) local = NULL;

    if (drv_lease_renewer_confirm(self->hdfs->renewer, self->path, drv_open_file_status(self->file)->inode, &local))
        return TRUE;
    if (drv_error_is(local, DRV_ERROR_NOT_FOUND))
        drv_error_recode(&local, DRV_ERROR_LOCKED);
    return drv_propagate(error, &local);
}

static void lock_free(DrvLockFile *base)
{
    Lock *self = (Lock *)base;

    drv_open_file_free(self->file);
    g_free(self->path);
    g_free(self);
}

/* A cluster may have extended attributes off. The lease alone then decides. */
static void write_holder(DrvHdfs *hdfs, const char *path, const char *holder)
{
    g_autoptr(GString) xattrs = g_string_new(NULL);

    drv_xattrs_append(xattrs, "user." HOLDER_ATTRIBUTE, holder, strlen(holder));
    drv_hdfs_set_attributes(&hdfs->base, path, &(DrvAttributes){.xattrs = xattrs->str}, NULL);
}

/* It is made aside and renamed, so that no kill can leave a lock that does not say whose it is. */
DrvLockFile *drv_hdfs_create_lock_file(DrvStorage *storage, const char *path, const char *holder, GError **error)
{
    DRV_GRACE_SCOPE();
    DrvHdfs *hdfs = (DrvHdfs *)storage;
    g_autofree char *name = drv_scratch_name(), *aside = drv_path_sibling(path, name);
    g_autoptr(DrvOpenFile) file = drv_open_file_new(hdfs, aside, DRV_OPEN_LOCK, NULL, error);

    if (!file)
        return NULL;
    write_holder(hdfs, aside, holder);
    Hdfs__Rename2Request call = {DRV_MESSAGE(hdfs__rename2_request), .src = aside, .dst = (char *)path};
    if (!drv_namenode_do(hdfs->namenode, "rename2", &call, error)) {
        drv_storage_remove(storage, aside, DRV_ENTRY_FILE, NULL);
        return NULL;
    }
    Lock *self =
        DRV_NEW(Lock, {DRV_HDFS_LOCK_LEASE, lock_renew, lock_free}, hdfs, g_strdup(path), g_steal_pointer(&file));
    return &self->base;
}

static char *read_holder(DrvHdfs *hdfs, const char *path)
{
    Hdfs__PathRequest call = {DRV_MESSAGE(hdfs__path_request), .src = (char *)path};
    DRV_AUTO_MESSAGE Hdfs__GetXAttrsResponse *reply =
        drv_namenode_call(hdfs->namenode, "getXAttrs", &call, &hdfs__get_xattrs_response__descriptor, NULL);
    for (gsize i = 0; reply && i < reply->n_x_attrs; i++) {
        const Hdfs__XAttr *attribute = reply->x_attrs[i];
        if (g_str_equal(attribute->name, HOLDER_ATTRIBUTE) && attribute->value.len > 0)
            return g_strndup((const char *)attribute->value.data, MIN(attribute->value.len, DRV_MAX_HOLDER));
    }
    return g_strdup("");
}

void drv_hdfs_read_renewed_lock(const DrvEntry *file, gint64 now, DrvLockFileState *state)
{
    g_autoptr(GBytes) holder = drv_storage_load(file->storage, file, DRV_MAX_HOLDER, NULL);

    state->alive = now - file->mtime / DRV_NS_PER_MS < (DRV_HDFS_LOCK_LEASE + CLOCK_MARGIN) / DRV_MS;
    state->holder = holder ? g_strndup(g_bytes_get_data(holder, NULL), g_bytes_get_size(holder)) : g_strdup("");
}

/* The NameNode lets an append through only if the holder's lease has run out, and ends that lease for good. */
gboolean drv_hdfs_read_lock_file(DrvStorage *storage, const char *path, DrvLockFileState *state, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvEntry) entry = drv_storage_stat(storage, path, error);

    if (entry && entry->size > 0)
        drv_hdfs_read_renewed_lock(entry, g_get_real_time() / DRV_MS, state);
    if (!entry || entry->size > 0)
        return entry != NULL;
    g_autoptr(DrvOpenFile) file = drv_open_file_new((DrvHdfs *)storage, path, DRV_OPEN_NEW_BLOCK, NULL, &local);
    if (file ? !drv_open_file_close(file, &local)
             : !drv_error_is(local, DRV_ERROR_LOCKED) && !drv_error_is(local, DRV_ERROR_TRANSIENT))
        return drv_propagate(error, &local);
    state->alive = drv_error_is(local, DRV_ERROR_LOCKED);
    state->holder = read_holder((DrvHdfs *)storage, path);
    return TRUE;
}
