/* snapshot/sync_guards.h: what sync refuses by a look at its two ends, before it changes anything. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"

/* That they are two directories apart, and the source has snapshots. */
gboolean drv_sync_check_ends(const DrvCopySpec *spec, GError **error);

/* That `tree`, the source or its snapshot, has a file, unless the target has none to lose or deletes are limited. */
gboolean drv_sync_expect_files(const DrvCopySpec *spec, const char *tree, DrvReport *report, GError **error);

/* That the filters take a file, if the source has any. */
gboolean drv_sync_expect_taken(const DrvCopySpec *spec, DrvReport *report, GError **error);
