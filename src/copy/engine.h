/* copy/engine.h: list -> plan -> transfer -> publish -> delete. Files are transferred while others are still listed. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"

/* A failure with one path goes to `report`, and the rest is still done. FALSE, with `error`, means that the job as a
 * whole could not start or go on; DRV_ERROR_USAGE, that it makes no sense. */
gboolean drv_copy_run(const DrvCopySpec *spec, DrvReport *report, GError **error);
