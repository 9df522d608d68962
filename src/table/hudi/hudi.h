/* table/hudi/hudi.h: a state of a Hudi table, which is what a crash of its writers would leave at one moment. */
#pragma once
#include "table/copy.h"
#include "table/hudi/timeline.h"

/* The `own` of its state. */
typedef struct {
    DrvHudiTimeline timeline, metadata_timeline;
    gint64 table_version;
} DrvHudi;

/* Whether a path is a writer's own, and no part of the table: markers, heartbeats, locks and local checksums. */
gboolean drv_hudi_is_transient(const char *path);

/* FALSE for the files of pending and later instants. They may be half written, and would count once the timeline has
 * moved past them. */
gboolean drv_hudi_is_committed(const DrvHudi *self, const char *path);

/* The `check` and the `finish` of its format: the second deletes what the source has cleaned or archived. */
gboolean drv_hudi_check(DrvTableCopy *copy, GError **error);
gboolean drv_hudi_finish(DrvTableCopy *copy, GError **error);
