/* hive/migrate/copy.h: the copy engine, with the settings of a Hive job. */
#pragma once
#include "copy/plan/selection.h"
#include "hive/job.h"

/* Copies the files of `selection`, or all of the source if that is NULL, and fails if any file does. What an earlier
 * run has put there already is not copied again. */
gboolean drv_hive_copy(DrvHiveJob *job, DrvLocation source, DrvLocation destination, DrvSelection *selection,
                       GError **error);
