/* distcp/atomic.h: -atomic: the copy is made aside, and gets the target's name in one step. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"
#include "storage/location/stores.h"

/* `temp` is the URL of the directory to work in; NULL for the target's parent. A killed run's work is used again. */
gboolean drv_atomic_run(const DrvCopySpec *spec, DrvStores *stores, const char *temp, DrvReport *report,
                        GError **error);
