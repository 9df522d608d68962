/* hbase/import/import_settings.h: the settings of stock Import. */
#pragma once
#include "hbase/client/write/mutator.h"

#define DRV_IMPORT_RENAMES "HBASE_IMPORTER_RENAME_CFS"
#define DRV_IMPORT_DURABILITY "import.wal.durability"
#define DRV_IMPORT_BULK_OUTPUT "import.bulk.output"

typedef struct {
    DrvDurability durability;
    GPtrArray *renames;      /* old, new, old, new, … */
    const char *bulk_output; /* or NULL */
} DrvImportSettings;

/* `self` starts zeroed, and borrows from `conf`. */
gboolean drv_import_settings_read(DrvImportSettings *self, DrvConf *conf, GError **error);
void drv_import_settings_clear(DrvImportSettings *self);
DrvSlice drv_import_settings_rename(const DrvImportSettings *self, DrvSlice family);
