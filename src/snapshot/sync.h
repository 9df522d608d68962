/* snapshot/sync.h: the whole snapshot routine: snapshot, copy all or the difference, record, clean up. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"

typedef struct {
    guint64 keep;        /* of our snapshots, on each side */
    gboolean reconciles; /* compare in full, and delete what the source lacks */
    gboolean finishes;   /* then verify against the live source, and remove our snapshots and state */
    const char *choices; /* a text that changes whenever the options take other files or attributes */
} DrvSyncOptions;

gboolean drv_sync_run(const DrvCopySpec *spec, const DrvSyncOptions *options, DrvReport *report, GError **error);
