/* WebHDFS holds no lease between requests. So a lock is a closed file with its holder's name, and is alive while its
 * mtime is recent by the server's clock. An empty one is that of storage/hdfs/lock.c. */
#include "storage/webhdfs/private.h"

#include "base/path.h"
#include "storage/hdfs/hdfs.h"
#include "storage/webhdfs/upload.h"
#include "storage/whole_file.h"

typedef struct {
    DrvLockFile base;
    DrvStorage *storage;
    DrvEntry *file;
    gint64 renewed_at; /* by the monotonic clock */
} Lock;

/* Once the lease has run out, another process may have taken the lock for dead, even if it has not removed it yet. */
static gboolean lock_renew(DrvLockFile *base, GError **error)
{
    Lock *self = (Lock *)base;
    gint64 begun = g_get_monotonic_time();
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvEntry) now = drv_webhdfs_stat(self->storage, self->file->path, &local);
    gboolean is_ours = now && g_str_equal(now->version, self->file->version);

    if (is_ours && begun - self->renewed_at < base->lease)
        drv_webhdfs_set_mtime(self->storage, now->path, drv_web_now(drv_web_client_of(self->storage)), &local);
    if (local && !drv_error_is_absence(local))
        return drv_propagate(error, &local);
    if (local || !is_ours || g_get_monotonic_time() - self->renewed_at >= base->lease)
        return drv_fail(error, DRV_ERROR_LOCKED, "the lock has run out");
    self->renewed_at = begun;
    return TRUE;
}

static void lock_free(DrvLockFile *base)
{
    g_free(((Lock *)base)->file);
    g_free(base);
}

/* It is made aside and renamed, so that no kill can leave a lock that does not say whose it is. */
DrvLockFile *drv_webhdfs_create_lock_file(DrvStorage *storage, const char *path, const char *holder, GError **error)
{
    DRV_GRACE_SCOPE();
    DrvWebHdfs *store = (DrvWebHdfs *)storage;
    gint64 begun = g_get_monotonic_time();
    g_autofree char *name = drv_scratch_name(), *aside = drv_path_sibling(path, name),
                    *directory = drv_path_parent(path);
    const char *const *query = DRV_QUERY("permission", DRV_DIGITS('o', 0666 & ~store->umask));
    g_autoptr(DrvEntry) file = NULL;

    if (!drv_storage_mkdir(storage, directory, error))
        return NULL;
    if (drv_web_upload_whole(store->client, aside, query, holder, strlen(holder), error) &&
        drv_storage_move(storage, aside, path, error))
        file = drv_webhdfs_stat(storage, path, error);
    if (file)
        return (DrvLockFile *)DRV_NEW(Lock, {DRV_HDFS_LOCK_LEASE, lock_renew, lock_free}, storage,
                                      g_steal_pointer(&file), begun);
    drv_storage_remove(storage, aside, DRV_ENTRY_FILE, NULL);
    return NULL;
}

static gboolean keep_holder(const char *name, GBytes *value, gpointer holder, G_GNUC_UNUSED GError **error)
{
    if (g_str_equal(name, "user.drover.holder") && !*(char **)holder)
        *(char **)holder = g_strndup(g_bytes_get_data(value, NULL) ?: "", MIN(g_bytes_get_size(value), DRV_MAX_HOLDER));
    return TRUE;
}

/* The NameNode lets an append through only if the holder's lease has run out. */
static gboolean read_leased(const DrvEntry *file, DrvLockFileState *state, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvAttributes) found = drv_storage_get_attributes(file, DRV_KEEP_XATTRS, NULL);
    DrvWebCall call = {"POST", "APPEND", file->path, .has_body = TRUE, .body = {.data = ""}};

    json_decref(drv_web_call(drv_web_client_of(file->storage), &call, &local));
    if (local && !drv_error_is(local, DRV_ERROR_LOCKED) && !strstr(local->message, "ecovery"))
        return drv_propagate(error, &local);
    state->alive = drv_error_is(local, DRV_ERROR_LOCKED);
    if (found && found->xattrs)
        drv_xattrs_each(found->xattrs, keep_holder, &state->holder, NULL);
    state->holder = state->holder ?: g_strdup("");
    return TRUE;
}

gboolean drv_webhdfs_read_lock_file(DrvStorage *storage, const char *path, DrvLockFileState *state, GError **error)
{
    g_autoptr(DrvEntry) file = drv_webhdfs_stat(storage, path, error);

    if (file && file->size == 0)
        return read_leased(file, state, error);
    if (file)
        drv_hdfs_read_renewed_lock(file, drv_web_now(drv_web_client_of(storage)), state);
    return file != NULL;
}
