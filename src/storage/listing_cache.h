/* storage/listing_cache.h: the directories of one tree, on a store where one request can list many of them.
 *
 * A listing may be as old as the cache. So it is for one walk, which lists each directory before it changes it. */
#pragma once
#include "storage/storage.h"

struct DrvListingCache { /* may be shared between threads */
    DrvStorage *storage;
    gboolean (*list)(DrvListingCache *self, const char *path, DrvListVisit visit, gpointer data, GError **error);
    gboolean (*is_listed)(DrvListingCache *self, const char *path);
    gboolean (*find_markers)(DrvListingCache *self, const char *path, GPtrArray *markers);
    void (*free)(DrvListingCache *self);
};

/* NULL on a store that lists one directory at a time. It contacts nothing. */
static inline DrvListingCache *drv_listing_cache_new(DrvStorage *storage, const char *root)
{
    return storage->ops->cache_listings ? storage->ops->cache_listings(storage, root) : NULL;
}

static inline void drv_listing_cache_free(DrvListingCache *self)
{
    self->free(self);
}

/* As drv_storage_list(), for the root or a directory under it. */
gboolean drv_listing_cache_list(DrvListingCache *self, const char *path, DrvListVisit visit, gpointer data,
                                GError **error);

/* Whether that has found a directory below the root, and has visited all of it. */
static inline gboolean drv_listing_cache_is_listed(DrvListingCache *self, const char *path)
{
    return self->is_listed(self, path);
}

/* Adds the paths of the objects that keep an emptied directory in being, for drv_storage_remove_files(). FALSE if the
 * listings so far do not tell. */
static inline gboolean drv_listing_cache_find_markers(DrvListingCache *self, const char *path, GPtrArray *markers)
{
    return self->find_markers(self, path, markers);
}
