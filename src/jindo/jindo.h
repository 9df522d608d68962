/* jindo/jindo.h: Jindo DistCp's options as a bulk job of the copy engine, and its counters. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"
#include "storage/location/stores.h"

#define DRV_JINDO_COUNTERS "JindoDistcpCounter" /* the member of the report's results that holds them */

/* The texts may be NULL. */
typedef struct {
    char *source, *destination;
    char *pattern, *filters, *prefixes, *group_by;
    char *output_manifest, *previous_manifest;
    gboolean requires_previous, copies_from_manifest;
    gboolean cleans_up, skips_empty_directories;
    gboolean adds; /* joined files never replace those of earlier runs */
} DrvJindoOptions;

/* Refuses a bad pattern or name. It contacts nothing. `may_repeat`: the job moves or compares, so that running it again
 * joins nothing twice. */
gboolean drv_jindo_check(const DrvJindoOptions *options, gboolean may_repeat, GError **error);

/* `spec` is complete but for its locations, and for what its `bulk` gets from `options`. */
gboolean drv_jindo_run(const DrvJindoOptions *options, const DrvCopySpec *spec, DrvStores *stores, DrvReport *report,
                       GError **error);
