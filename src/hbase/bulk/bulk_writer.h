/* hbase/bulk/bulk_writer.h: cells into the HFiles of a bulk load, FAMILY/hfile-NUMBER[-N]. Each lies within one region.
 */
#pragma once
#include "hbase/files/file.h"
#include "hbase/job.h"

#define DRV_HFILE_PREFIX "hfile-"

/* The names of the families' folders. It refuses a family whose cells must not be loaded in bulk. */
GPtrArray *drv_bulk_family_folders(json_t *schema, GError **error);
gboolean drv_bulk_is_output(const char *name);
gsize drv_bulk_writer_memory(json_t *schema);

typedef struct DrvBulkWriter DrvBulkWriter; /* one thread at a time */

typedef struct {
    const DrvHbaseJob *job;
    DrvHbaseTable *table;
    json_t *schema;
    const DrvFolder *folder;
    const char *prefix; /* it starts with DRV_HFILE_PREFIX */
    guint number;
    GPtrArray *files; /* gets the DrvFile of each */
} DrvBulkOutput;

/* What `output` points to must outlive the result. */
DrvBulkWriter *drv_bulk_writer_new(const DrvBulkOutput *output, GError **error);
void drv_bulk_writer_free(DrvBulkWriter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvBulkWriter, drv_bulk_writer_free)

/* A cell that does not come after the last of its family starts a new file. */
gboolean drv_bulk_writer_add(DrvBulkWriter *self, const DrvCell *cell, GError **error);
gboolean drv_bulk_writer_finish(DrvBulkWriter *self, GError **error);
