/* snapshot/sync_marker.h: what a target of sync remembers. docs/state.md lists the fields. */
#pragma once
#include "snapshot/snapshot_dir.h"
#include "snapshot/sync.h"
#include "state/writer_lock.h"

extern const DrvFormat drv_sync_marker_format;

/* The target's marker, or else a new one that is not saved yet. */
json_t *drv_sync_marker_load(DrvStateFolder *folder, const DrvCopySpec *spec, GError **error);

/* When it was last saved, by the target's clock. */
gboolean drv_sync_marker_time(DrvStateFolder *folder, gint64 *time, GError **error);

/* Whether the marker's source is this directory. */
gboolean drv_sync_marker_names(const json_t *marker, DrvLocation directory);
void drv_sync_marker_set_origin(json_t *marker, DrvLocation source);

/* Fails if the source is on record as a copy of the target, unless that record has been overruled or is now. */
gboolean drv_sync_marker_check_direction(json_t *marker, const DrvCopySpec *spec, gboolean overrules, GError **error);

/* Settles what is preserved, and puts it and --keep into the marker. What the options do not name stays as it was. */
gboolean drv_sync_marker_remember(json_t *marker, const DrvSyncOptions *options, DrvKeep *preserved, GError **error);

/* The value of "choices": it changes whenever the options take other files or attributes. */
char *drv_sync_marker_choices(const DrvSyncOptions *options, DrvKeep preserved);

/* Whether the target was last synced with these filters, whatever it preserved. */
gboolean drv_sync_marker_has_filters(const json_t *marker, const DrvSyncOptions *options);
void drv_sync_marker_set_filters(json_t *record, const DrvSyncOptions *options);
