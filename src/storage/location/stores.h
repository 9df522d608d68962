/* storage/location/stores.h: the stores that many URLs name, each opened once. */
#pragma once
#include "storage/location/location.h"

typedef struct DrvStores DrvStores; /* one thread at a time */

/* Takes `conf`. */
DrvStores *drv_stores_new(DrvConf *conf);
void drv_stores_free(DrvStores *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvStores, drv_stores_free)

DrvConf *drv_stores_conf(const DrvStores *self);

/* From now on, a store that both open must pass drv_overlap_expect_two_clusters(). Each may be in another thread. */
void drv_stores_expect_two_clusters(DrvStores *self, DrvStores *other);

/* As drv_location_open(). The store lives as long as `self`, and the caller owns `*path`. */
DrvStorage *drv_stores_open(DrvStores *self, const char *text, DrvBarePath bare, char **path, GError **error);

/* drv_storage_flush_changes() of each, as the last step of a job. */
gboolean drv_stores_flush(DrvStores *self, GError **error);

/* A path with its scheme and authority, as Hadoop prints it. */
char *drv_storage_qualify(const DrvStorage *storage, const char *path);
