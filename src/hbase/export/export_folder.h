/* hbase/export/export_folder.h: the directory of an export: its parts, a sidecar with their sizes and digests, and
 * _SUCCESS.
 *
 * While it is being written it also holds _unfinished/, with the writer's lock. That is how a rerun knows the
 * directory for a dead run's, and how an import knows that rows are missing. */
#pragma once
#include "hbase/work.h"

/* Writes the rows of one part. */
typedef gboolean (*DrvExportFill)(const DrvWorkItem *item, DrvPartWriter *out, gpointer data, GError **error);

typedef struct {
    const char *table;
    DrvPartFormat format;
    DrvWork work; /* an item for each part. With a `run` and subfolders of its own, it writes other files than parts. */
    DrvExportFill fill;
    gpointer data;
    json_t *identity;      /* see progress.h; NULL: an unfinished export is started over */
    gboolean keeps_inputs; /* those of the unfinished export take the place of the work's */
} DrvExportPlan;

/* The `run` of that work, whose data is the plan. */
gboolean drv_export_write_part(const DrvWorkItem *item, gpointer plan, GError **error);

/* Refuses a directory that exists, unless an unfinished export left it. A dry run goes no further than that. */
gboolean drv_export_folder_write(DrvHbaseJob *job, const DrvLocation *place, const DrvExportPlan *plan, GError **error);

/* The files to import, as an array of DrvFile: those of the sidecar, with their digests, or else those that stock
 * Import would take. Those may be only some of an export's, unless its _SUCCESS is there. */
GPtrArray *drv_export_folder_list(const DrvFolder *folder, DrvConf *conf, GError **error);
