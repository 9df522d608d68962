#include "storage/location/stores.h"

#include "base/thread.h"
#include "storage/location/overlap.h"

struct DrvStores {
    DrvConf *conf;
    GHashTable *by_url;
    DrvStores *other; /* or NULL */
};

static DrvMutex mutex; /* for additions to `by_url`, which the other reads */

DrvStores *drv_stores_new(DrvConf *conf)
{
    return DRV_NEW(DrvStores, conf,
                   g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)drv_storage_free), NULL);
}

void drv_stores_free(DrvStores *self)
{
    g_hash_table_unref(self->by_url);
    drv_conf_free(self->conf);
    g_free(self);
}

DrvConf *drv_stores_conf(const DrvStores *self)
{
    return self->conf;
}

void drv_stores_expect_two_clusters(DrvStores *self, DrvStores *other)
{
    self->other = other;
    other->other = self;
}

static gboolean add(DrvStores *self, DrvStorage *storage, GError **error)
{
    DRV_GUARD(&mutex);
    DrvStorage *namesake = self->other ? g_hash_table_lookup(self->other->by_url, storage->url) : NULL;

    if (namesake && !drv_overlap_expect_two_clusters(storage, namesake, error))
        return FALSE;
    g_hash_table_insert(self->by_url, storage->url, storage);
    return TRUE;
}

DrvStorage *drv_stores_open(DrvStores *self, const char *text, DrvBarePath bare, char **path, GError **error)
{
    g_auto(DrvLocation) location = {0};

    if (!drv_location_open(&location, text, bare, self->conf, error))
        return NULL;
    DrvStorage *storage = g_hash_table_lookup(self->by_url, location.storage->url);
    if (!storage) {
        if (!add(self, location.storage, error))
            return NULL;
        storage = g_steal_pointer(&location.storage);
    }
    *path = g_steal_pointer(&location.path);
    return storage;
}

gboolean drv_stores_flush(DrvStores *self, GError **error)
{
    g_autoptr(GList) all = g_hash_table_get_values(self->by_url);

    for (const GList *each = all; each; each = each->next) {
        if (!drv_storage_flush_changes(each->data, error))
            return FALSE;
    }
    return TRUE;
}

char *drv_storage_qualify(const DrvStorage *storage, const char *path)
{
    return g_strconcat(*storage->url ? storage->url : "file:", path, NULL);
}
