/* hbase/import/import_files.h: the passes that an import makes over its files, here or on YARN. */
#pragma once
#include "hbase/import/import_settings.h"
#include "hbase/work.h"

typedef enum {
    DRV_IMPORT_CHECK,  /* the answer's "is_present" says that the table has all of the file already */
    DRV_IMPORT_WRITE,  /* and read back; an input with "is_present" is only read back */
    DRV_IMPORT_HFILES, /* an input is several files, which the same HFiles hold */
    DRV_IMPORT_READ_BACK,
} DrvImportPass;

typedef struct {
    DrvHbaseJob *job;
    DrvHbaseTable *table;
    DrvImportSettings settings;
    json_t *schema;
    GArray *families;
    const DrvFolder *folder; /* of the files */
    DrvImportPass pass;
} DrvImport;

void drv_import_clear(DrvImport *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvImport, drv_import_clear)

/* The input for one file. */
json_t *drv_import_file_to_json(const DrvFile *file);

/* For the present pass. The description is the caller's to release. */
DrvWork drv_import_work(DrvImport *self, json_t *inputs);

/* A DrvTaskMain. */
#define DRV_IMPORT_TASK "hbase import"
gboolean drv_hbase_import_serve(DrvTask *task, GError **error);
