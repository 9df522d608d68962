/* report/assess/assess.h: what a copy would have to move, what would stand in its way, and what it would cost. */
#pragma once
#include "base/bandwidth.h"
#include "base/report.h"
#include "copy/plan/patterns.h"

typedef struct {
    DrvLocation source, destination; /* the latter may have no store; it is never written to */
    DrvPatterns *patterns;
    DrvBandwidth bandwidth;
    guint64 part_size; /* 0: the store's */
    guint64 sample;    /* the most bytes to read, where the bandwidth does not give the rate */
    guint64 workers, memory;
} DrvAssessSpec;

gboolean drv_assess(const DrvAssessSpec *spec, DrvReport *report, GError **error);
