/* copy/limits.h: how a process shares out its memory and descriptors. */
#pragma once
#include "copy/spec.h"

typedef struct {
    guint listers, workers;
    gsize buffers;
} DrvLimits;

DrvLimits drv_limits_of(const DrvCopySpec *spec);
