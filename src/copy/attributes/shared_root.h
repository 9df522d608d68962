/* copy/attributes/shared_root.h: a destination's root that holds entries of its own, as /user does, is not just the
 * source's copy. It must not get the source's owner and mode. */
#pragma once
#include "copy/plan/action.h"
#include "copy/run.h"

/* Finds out whether the root is shared, and says so. Call it before anything in the root is planned. */
gboolean drv_shared_root_check(DrvRun *run, const DrvAction *root, GError **error);

/* TRUE if the root is shared, and so stays at its `own` mode. What it holds then hides what `wanted` would have. */
gboolean drv_shared_root_keeps_mode(DrvRun *run, guint32 wanted, guint32 own);

/* For a root that is known to be shared, and to need those bits hidden. */
void drv_shared_root_assume(DrvRun *run, guint32 hidden);
