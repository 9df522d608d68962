/* distcp/distcp.h: Hadoop's DistCp on the engine: its sources, target paths, filters and by-products. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"
#include "storage/location/stores.h"

/* As on the command line. The caller has refused what does not go together. */
typedef struct {
    GPtrArray *sources;
    char *list, *filters, *kept, *bandwidth;
    char *diff, *rdiff; /* two names, joined by a slash */
    char *log, *track, *temp;
    guint64 maps, blocks_per_chunk;
    gboolean update, overwrite, append, skips_crc, is_atomic, updates_root, logs_copies;
    gboolean has_one_conf; /* just one of --src-conf and --dst-conf is given */
} DrvDistcp;

/* `spec` has the settings that drover's own commands share. `from` and `to` may be the same. */
gboolean drv_distcp_run(const DrvDistcp *self, DrvCopySpec spec, DrvStores *from, DrvStores *to, const char *target,
                        DrvReport *report, GError **error);
