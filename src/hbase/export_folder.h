/* hbase/export_folder.h: the directory of an export: its parts, a sidecar with their sizes and digests, and _SUCCESS.
 *
 * While it is being written it also holds _unfinished/, with the writer's lock. That is how a rerun knows the
 * directory for a dead run's, and how an import knows that rows are missing. */
#pragma once
#include "hbase/files/part.h"
#include "hbase/job.h"

/* Writes the rows of one part. */
typedef gboolean (*DrvExportFill)(guint index, DrvPartWriter *out, gpointer data, GError **error);

typedef struct {
    const char *table;
    DrvPartFormat format;
    guint parts;
    gsize extra_memory; /* for each worker */
    DrvExportFill fill;
    gpointer data;

    /* With a farm, in place of `fill`: has all parts written, and adds their files. */
    gboolean (*spread)(const DrvFolder *folder, const DrvPartFormat *format, GPtrArray *files, gpointer data,
                       GError **error);
} DrvExportPlan;

/* Refuses a directory that exists, unless an unfinished export left it. A dry run goes no further than that. */
gboolean drv_export_folder_write(DrvHbaseJob *job, const DrvLocation *place, const DrvExportPlan *plan, GError **error);

/* The files to import, as an array of DrvFile: those of the sidecar, with their digests, or else those that stock
 * Import would take. Those may be only some of an export's, unless its _SUCCESS is there. */
GPtrArray *drv_export_folder_list(const DrvFolder *folder, DrvConf *conf, GError **error);
