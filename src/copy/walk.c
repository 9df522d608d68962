#include "copy/walk.h"

#include "base/context.h"
#include "base/path.h"
#include "base/units.h"
#include "copy/limits.h"
#include "state/names.h"
#include "storage/listing_cache.h"
#include "storage/stale_prefix.h"

#define MAX_THREADS 64

typedef struct {
    const DrvWalk *walk;
    const DrvEntry *root;
    DrvListingCache *cache; /* or NULL */
    DrvPool *pool;
} Walker;

typedef struct {
    Walker *walker;
    const char *path;
    gpointer state;
} Directory;

guint drv_walk_threads(guint64 workers, guint64 memory)
{
    return CLAMP(MIN(workers, memory / (2 * DRV_MIB)), 1, MAX_THREADS);
}

static gboolean visit_entry(const DrvEntry *entry, gpointer data, GError **error)
{
    const Directory *self = data;
    const DrvWalk *walk = self->walker->walk;

    if (drv_is_reserved(entry))
        return TRUE;
    g_autofree char *path = drv_path_join(self->path, entry->name);
    GError *failure = NULL;
    if (walk->on_entry(path, entry, self->state, walk->data, &failure) && entry->type == DRV_ENTRY_DIRECTORY)
        drv_pool_push_record(self->walker->pool, path, drv_entry_fields, entry);
    drv_pool_fail(self->walker->pool, &failure);
    return drv_proceed(error);
}

/* A store that is out of reach would fail every directory, each after its own wait. */
static void note_failure(Walker *self, const char *path, const DrvEntry *directory, GError **error)
{
    if (!drv_proceed(NULL) || drv_storage_forgive_stale_prefix(directory->storage, directory->path, error))
        return;
    g_prefix_error(error, "cannot list %s%s: ", directory->storage->url, directory->path);
    if (!self->walk->report && (drv_error_is_absence(*error) || drv_error_is(*error, DRV_ERROR_DENIED)))
        return;
    if (self->walk->report && !drv_error_is(*error, DRV_ERROR_UNREACHABLE))
        drv_report_error(self->walk->report, *path ? path : ".", *error);
    else
        drv_pool_fail(self->pool, error);
}

static void list_directory(GBytes *item, gpointer data)
{
    Walker *self = data;
    const DrvWalk *walk = self->walk;
    g_autofree gpointer state = g_malloc0(walk->state_size);
    g_autoptr(GError) error = NULL;
    DrvEntry entry;

    drv_record_unpack(drv_entry_fields, item, &entry);
    Directory directory = {self, drv_path_below(self->root->path, entry.path), state};
    gboolean ok = self->cache
                      ? drv_listing_cache_list(self->cache, entry.path, visit_entry, &directory, &error)
                      : drv_storage_list(entry.storage, entry.path, walk->mode, visit_entry, &directory, &error);
    if (!ok)
        note_failure(self, directory.path, &entry, &error);
    else if (walk->on_listed && !walk->on_listed(directory.path, &entry, state, walk->data, &error))
        drv_pool_fail(self->pool, &error);
}

static gsize weigh_directory(GBytes *item)
{
    DrvEntry entry;

    drv_record_unpack(drv_entry_fields, item, &entry);
    return drv_limits_listing_memory(&entry);
}

gboolean drv_walk_tree(const DrvWalk *walk, const DrvEntry *root, GError **error)
{
    Walker self = {walk, root, .cache = drv_listing_cache_new(root->storage, root->path)};

    self.pool = drv_pool_new("list", drv_walk_threads(walk->workers, walk->memory), list_directory, &self);
    drv_pool_limit_memory(self.pool, walk->memory / 4, weigh_directory);
    drv_pool_push_record(self.pool, "", drv_entry_fields, root);
    gboolean ok = drv_pool_wait(self.pool, error);
    drv_pool_free(self.pool);
    g_clear_pointer(&self.cache, drv_listing_cache_free);
    return ok;
}
