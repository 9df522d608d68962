/* report/against.h: compares a destination with the report of the job that wrote or verified it. */
#pragma once
#include "base/report.h"
#include "copy/plan/patterns.h"

typedef struct {
    const char *file; /* the report, on local disk */
    DrvLocation destination;
    DrvPatterns *patterns;
    gboolean reads; /* even where a CRC32C is stored */
    gboolean verbose;
    guint64 workers, memory;
} DrvAgainstSpec;

gboolean drv_verify_against(const DrvAgainstSpec *spec, DrvReport *report, GError **error);
