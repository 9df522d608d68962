/* copy/plan/guards.h: refuses what looks like a slip: an empty mount, a root as the destination, a mistyped filter. */
#pragma once
#include "copy/run.h"

/* Whether there is a file at or under a path that the filter, if `hooks` has one, takes. It stops at the first. */
gboolean drv_guard_has_file(DrvLocation root, const DrvCopyHooks *hooks, gboolean *has_file, GError **error);

/* For a job that will delete all that its source lacks. */
gboolean drv_guard_root(const DrvCopySpec *spec, GError **error);

/* The errors for a source without files, and for filters that take none of them. */
gboolean drv_guard_fail_empty_source(const DrvCopySpec *spec, DrvReport *report, GError **error);
gboolean drv_guard_fail_nothing_taken(const DrvCopySpec *spec, DrvReport *report, GError **error);

/* Once the source is listed, and before anything is deleted: applies those two as the spec says. A failure stops the
 * run. */
void drv_guard_listed(DrvRun *run);
