/* hbase/export/export.h: a table's cells into files, with the arguments and settings of stock Export. */
#pragma once
#include "hbase/job.h"

/* As they were typed; those at the end may be NULL. */
typedef struct {
    char *table, *directory, *versions, *start, *end, *filter;
} DrvExportArguments;

gboolean drv_hbase_export_check(const DrvExportArguments *arguments, GError **error);
gboolean drv_hbase_export(DrvHbaseJob *job, const DrvExportArguments *arguments, GError **error);

/* A DrvTaskMain. */
#define DRV_EXPORT_TASK "hbase export"
gboolean drv_hbase_export_serve(DrvTask *task, GError **error);
