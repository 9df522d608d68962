/* storage/stale_prefix.h: a directory that an object store lists although no key lies under it. MinIO can leave one
 * under an object's name when a request for that object is cut short. It is neither a source nor in the way. */
#pragma once
#include "storage/storage.h"

static inline gboolean drv_storage_is_stale_prefix(DrvStorage *storage, const char *path)
{
    return storage->ops->is_stale_prefix && storage->ops->is_stale_prefix(storage, path);
}

static inline gboolean drv_entry_is_stale_prefix(const DrvEntry *entry)
{
    return entry->type == DRV_ENTRY_DIRECTORY && drv_storage_is_stale_prefix(entry->storage, entry->path);
}

/* After a failed listing of `path`: clears the error and gives TRUE, if that is the cause. */
static inline gboolean drv_storage_forgive_stale_prefix(DrvStorage *storage, const char *path, GError **error)
{
    if (!error || !drv_error_is(*error, DRV_ERROR_NOT_FOUND) || !drv_storage_is_stale_prefix(storage, path))
        return FALSE;
    g_clear_error(error);
    return TRUE;
}
