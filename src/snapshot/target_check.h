/* snapshot/target_check.h: finds what others have written to a target of sync, before sync writes over it. Each call
 * reports its findings as differences, and then fails. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"
#include "snapshot/plan.h"

/* Before a first sync: files that differ from their sources, and are newer. */
gboolean drv_target_expect_none_newer(const DrvCopySpec *spec, DrvReport *report, GError **error);

/* A target without snapshots of its own. */
typedef struct {
    const DrvCopySpec *spec;
    DrvReport *report;
    const char *base, *next; /* the source's tree in the snapshot that the target equalled, and in the new one */
    gint64 since;            /* when it did, by the target's clock */
} DrvTargetCheck;

/* Looks at all that the plan would replace or delete. */
gboolean drv_target_expect_safe(const DrvTargetCheck *self, DrvDiffPlan *plan, GError **error);

/* Looks for missing and changed files in a few directories: the root, and others by chance. */
gboolean drv_target_spot_check(const DrvTargetCheck *self, GError **error);
