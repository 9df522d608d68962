#include "copy/listings.h"

#include "base/path.h"
#include "copy/execute/copy_record.h"
#include "state/names.h"
#include "storage/listing_cache.h"

typedef struct {
    DrvListingCache *cache;
    DrvSpool *state_folders; /* their paths */
} Tree;

struct DrvListings {
    DrvMutex mutex;
    Tree trees[2]; /* by side */
};

DrvListings *drv_listings_new(void)
{
    return g_new0(DrvListings, 1);
}

void drv_listings_free(DrvListings *self)
{
    for (gsize side = 0; side < G_N_ELEMENTS(self->trees); side++) {
        g_clear_pointer(&self->trees[side].cache, drv_listing_cache_free);
        g_clear_pointer(&self->trees[side].state_folders, drv_spool_free);
    }
    g_free(self);
}

/* NULL if that side is listed one directory at a time. */
static Tree *find_tree(DrvRun *run, DrvSide side)
{
    DrvStorage *storage = side == DRV_SOURCE ? run->from : run->to;
    Tree *tree = &run->listings->trees[side];

    if (!storage || !storage->ops->cache_listings || run->roots.type != DRV_ENTRY_DIRECTORY)
        return NULL;
    DRV_GUARD(&run->listings->mutex);
    if (!tree->cache) {
        tree->cache = drv_listing_cache_new(storage, side == DRV_SOURCE ? run->source_root : run->destination_root);
        tree->state_folders = drv_spool_new(DRV_RUN_SPOOL_MEMORY);
    }
    return tree;
}

typedef struct {
    DrvListings *listings;
    Tree *tree;
    DrvListVisit visit;
    gpointer data;
} Visitor;

static gboolean on_entry(const DrvEntry *entry, gpointer data, GError **error)
{
    const Visitor *self = data;

    if (entry->type == DRV_ENTRY_DIRECTORY && g_str_equal(entry->name, DRV_STATE_INSIDE)) {
        DRV_GUARD(&self->listings->mutex);
        if (!drv_spool_put_text(self->tree->state_folders, entry->path, "", error))
            return FALSE;
    }
    return self->visit(entry, self->data, error);
}

gboolean drv_run_list(DrvRun *run, DrvSide side, DrvStorage *storage, const char *path, DrvListMode mode,
                      DrvListVisit visit, gpointer data, GError **error)
{
    Tree *tree = find_tree(run, side);

    if (!tree || tree->cache->storage != storage)
        return drv_storage_list(storage, path, mode, visit, data, error);
    return drv_listing_cache_list(tree->cache, path, on_entry, &(Visitor){run->listings, tree, visit, data}, error);
}

DrvEntry *drv_run_find_listed_source(DrvRun *run, const char *path)
{
    const Tree *tree = find_tree(run, DRV_SOURCE);

    if (!tree || !drv_listing_cache_is_listed(tree->cache, path))
        return NULL;
    return drv_entry_copy(&(DrvEntry){path, drv_path_name(path), DRV_ENTRY_DIRECTORY, .storage = run->from});
}

gboolean drv_run_find_markers(DrvRun *run, DrvSide side, const char *path, GPtrArray *markers)
{
    Tree *tree = find_tree(run, side);
    g_autofree char *folder = drv_path_join(path, DRV_STATE_INSIDE);
    g_autoptr(GBytes) found = NULL;

    if (!tree)
        return FALSE;
    pthread_mutex_lock(&run->listings->mutex);
    drv_spool_get(tree->state_folders, folder, strlen(folder), &found, NULL);
    pthread_mutex_unlock(&run->listings->mutex);
    if (found)
        g_ptr_array_add(markers, drv_path_join(folder, DRV_COPY_RECORD_NAME));
    return drv_listing_cache_find_markers(tree->cache, path, markers);
}
