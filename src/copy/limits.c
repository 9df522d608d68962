#include "copy/limits.h"

#include "base/units.h"

#include <sys/resource.h>

/* How --memory is spent. The rest is for buffers. */
#define FIXED_MEMORY (24 * DRV_MIB)  /* the libraries and the spools */
#define LISTER_MEMORY (48 * DRV_KIB) /* its stack */
#define ENTRY_MEMORY (2 * DRV_KIB)   /* in a page of a listing, and in its directory's pairing */
#define PAGE_ENTRIES 1000
#define WORKER_MEMORY (96 * DRV_KIB) /* a stack, a connection and a file's description */
#define SPARE_DESCRIPTORS 128
#define WORKER_DESCRIPTORS 8
#define WORKER_BANDWIDTH (128 * DRV_KIB) /* with less, its connections would idle until the servers drop them */

DrvLimits drv_limits_of(const DrvCopySpec *spec)
{
    guint64 memory = spec->limits.memory - FIXED_MEMORY,
            workers = MIN(spec->limits.workers, memory / 4 / WORKER_MEMORY);
    struct rlimit descriptors;

    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        workers = MIN(workers, (MAX(descriptors.rlim_cur, SPARE_DESCRIPTORS) - SPARE_DESCRIPTORS) / WORKER_DESCRIPTORS);
    guint64 bandwidth = drv_bandwidth_lowest(&spec->limits.bandwidth);
    if (bandwidth)
        workers = MIN(workers, MAX(bandwidth / WORKER_BANDWIDTH, 8));
    DrvLimits limits = {.workers = MAX(workers, 1)};
    limits.listings = MIN(memory / 6, limits.workers * drv_limits_listing_memory(NULL));
    limits.buffers = memory - limits.listings - limits.workers * WORKER_MEMORY;
    return limits;
}

gsize drv_limits_listing_memory(const DrvEntry *directory)
{
    guint entries = directory && directory->children ? MIN(directory->children, PAGE_ENTRIES) : PAGE_ENTRIES;

    return LISTER_MEMORY + entries * ENTRY_MEMORY;
}
