/* backup/files/prune.h: removes restore points, and then all that the others do not need. */
#pragma once
#include "backup/retention.h"
#include "base/report.h"
#include "copy/spec.h"

/* The spec's source is the directory of the backups. */
gboolean drv_file_backups_prune(const DrvCopySpec *spec, const DrvRetention *retention, DrvReport *report,
                                GError **error);
