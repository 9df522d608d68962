/* copy/limits.h: how a process shares out its memory and descriptors. */
#pragma once
#include "copy/spec.h"

typedef struct {
    guint workers; /* and as many listers */
    gsize listings, buffers;
} DrvLimits;

DrvLimits drv_limits_of(const DrvCopySpec *spec);

/* What a lister needs for a directory, which may be NULL. Small ones are cheap, so a far store has many listed at once.
 */
gsize drv_limits_listing_memory(const DrvEntry *directory);
