/* snapshot/diff.h: DistCp's -diff and -rdiff. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"

/* Brings the destination from the snapshot `from` to `to`; "" is the live tree. With `undoes`, `to` is the earlier,
 * and the destination's own snapshots say what changed. A missing snapshot of the source is "no-source". */
gboolean drv_diff_run(const DrvCopySpec *spec, const char *from, const char *to, gboolean undoes, DrvReport *report,
                      GError **error);
