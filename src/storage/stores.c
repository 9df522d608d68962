#include "storage/stores.h"

struct DrvStores {
    DrvConf *conf;
    GHashTable *by_url;
};

DrvStores *drv_stores_new(DrvConf *conf)
{
    DrvStores *self = g_new(DrvStores, 1);

    *self = (DrvStores){conf, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)drv_storage_free)};
    return self;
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

DrvStorage *drv_stores_open(DrvStores *self, const char *text, DrvBarePath bare, char **path, GError **error)
{
    g_auto(DrvLocation) location = {0};

    if (!drv_location_open(&location, text, bare, self->conf, error))
        return NULL;
    DrvStorage *storage = g_hash_table_lookup(self->by_url, location.storage->url);
    if (!storage) {
        storage = g_steal_pointer(&location.storage);
        g_hash_table_insert(self->by_url, storage->url, storage);
    }
    *path = g_steal_pointer(&location.path);
    return storage;
}

char *drv_storage_qualify(const DrvStorage *storage, const char *path)
{
    return g_strconcat(*storage->url ? storage->url : "file:", path, NULL);
}
