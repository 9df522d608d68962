/* hive/migrate/copy.h: the copy engine, with the settings of a Hive job. */
#pragma once
#include "copy/spec.h"
#include "hive/job.h"

/* Copies the files of `selection`, or all of the source if that is NULL, and fails if any file does. What an earlier
 * run has put there already is not copied again. */
gboolean drv_hive_copy(DrvHiveJob *job, DrvLocation source, DrvLocation destination, DrvSelection *selection,
                       GError **error);

typedef struct {
    DrvLocation source, destination;
    DrvSelection *selection;
    guint64 files, bytes;     /* how much it is, by which it gets its share of the job; 0 if that is not known */
    gboolean compares;        /* what is there already counts by its checksum, whoever has put it there */
    gboolean is_within_store; /* files that were counted already move to their places */
    DrvCopyHooks hooks;
} DrvHiveCopy;

/* The same, with more said. */
gboolean drv_hive_copy_with(DrvHiveJob *job, const DrvHiveCopy *copy, GError **error);
