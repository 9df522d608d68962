/* snapshot/sync.h: the whole snapshot routine: snapshot, copy all or the difference, record, clean up. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"

typedef struct {
    guint64 keep;            /* of our snapshots, on each side; 0: as the target remembers */
    gboolean names_preserve; /* the spec's `keep` counts, and not what the target remembers */
    gboolean reconciles;     /* compare in full, and delete what the source lacks */
    gboolean finishes;       /* then verify against the live source, remove our snapshots, and record the cut-over */
    const char *filters;     /* a text that changes whenever the options take other files */
} DrvSyncOptions;

gboolean drv_sync_run(const DrvCopySpec *spec, const DrvSyncOptions *options, DrvReport *report, GError **error);
