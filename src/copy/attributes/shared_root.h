/* copy/attributes/shared_root.h: a destination's root that holds entries of its own, as /user does, is not just the
 * source's copy. It must not get the source's owner and mode. */
#pragma once
#include "copy/plan/action.h"
#include "copy/run.h"

/* Sets the run's `is_root_shared`, and says so. Call it before anything in the root is planned. */
gboolean drv_shared_root_check(DrvRun *run, const DrvAction *root, GError **error);
