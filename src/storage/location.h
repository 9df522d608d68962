/* storage/location.h: from a URL to a store and a path in it. Nothing is contacted yet. */
#pragma once
#include "hadoop/conf.h"
#include "storage/storage.h"

typedef struct {
    DrvStorage *storage;
    char *path;
} DrvLocation;

typedef enum {
    DRV_BARE_IS_LOCAL,      /* drover's own commands */
    DRV_BARE_IS_DEFAULT_FS, /* Hadoop's */
} DrvBarePath;

gboolean drv_location_open(DrvLocation *self, const char *text, DrvBarePath bare, DrvConf *conf, GError **error);
void drv_location_clear(DrvLocation *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvLocation, drv_location_clear)
