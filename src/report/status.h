/* report/status.h: what the state beside a destination tells of it. Nothing is changed. */
#pragma once
#include "base/report.h"
#include "storage/location/location.h"

/* For a target of sync or copy. `*is_known` is FALSE if drover has left no state there. */
gboolean drv_status_of_target(DrvLocation target, DrvReport *report, gboolean *is_known, GError **error);
