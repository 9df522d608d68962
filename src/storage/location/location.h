/* storage/location/location.h: from a URL to a store and a path in it. Nothing is contacted yet. */
#pragma once
#include "hadoop/conf.h"
#include "storage/storage.h"

#define DRV_ALLOW_PLAINTEXT_KEY "drover.allow.plaintext"

typedef struct {
    DrvStorage *storage;
    char *path;
} DrvLocation;

typedef enum {
    DRV_BARE_IS_LOCAL,               /* drover's own commands */
    DRV_BARE_IS_DEFAULT_FS,          /* Hadoop's; refused if fs.defaultFS is not set */
    DRV_BARE_IS_DEFAULT_FS_OR_LOCAL, /* where the wrong file system can do no harm */
} DrvBarePath;

/* DRV_ERROR_USAGE for a bare path that looks like a mistyped URL, or for which no file system is set. Opening a
 * location checks that too. */
gboolean drv_location_check_bare(const char *text, DrvBarePath bare, DrvConf *conf, GError **error);

gboolean drv_location_open(DrvLocation *self, const char *text, DrvBarePath bare, DrvConf *conf, GError **error);
void drv_location_clear(DrvLocation *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvLocation, drv_location_clear)
