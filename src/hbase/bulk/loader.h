/* hbase/bulk/loader.h: has the region servers take over HFiles, and cuts those whose region has split meanwhile. */
#pragma once
#include "hbase/files/file.h"
#include "hbase/job.h"

/* `files` are those of a DrvBulkWriter, in a folder whose lock is held. The servers move them away, or copy them. Only
 * a scan can prove that all have arrived, since the reply to a load can be lost. */
gboolean drv_bulk_load(DrvHbaseJob *job, DrvHbaseTable *table, json_t *schema, const DrvFolder *folder,
                       GPtrArray *files, GError **error);
