/* copy/attributes/recorded.h: a run's use of sidecars, the attributes files of stores that cannot hold all attributes.
 *
 * A job that preserves reads the source's and writes the destination's. Any other job between two such stores takes
 * the source's rows along, so that a copy of a backup is a backup. */
#pragma once
#include "copy/plan/pairing.h"
#include "copy/run.h"

/* Before anything is written. It fails if the job is to restore attributes, and there are none.
 * `source_path` is "", or the name of a file whose directory stands in as the root. */
gboolean drv_recorded_begin(DrvRun *run, const DrvEntry *source_root, const char *source_path,
                            const DrvEntry *destination_root, GError **error);

/* For one of drover's own entries in the listing of the directory `path`. */
gboolean drv_recorded_meet(DrvRun *run, DrvSide side, const DrvEntry *entry, const char *path, GError **error);

/* For a directory of the source that is not listed, nor is its parent. */
gboolean drv_recorded_enter(DrvRun *run, const DrvEntry *directory, const char *path, GError **error);

/* Whether the job gives copies what the source's sidecar says, and whether it writes what it keeps to the other. */
gboolean drv_recorded_restores(const DrvRun *run);
gboolean drv_recorded_saves(const DrvRun *run);

/* Whether a sidecar at the source has rows, or one may still turn up. A bulk job meets all before its first transfer.
 */
gboolean drv_recorded_may_have_rows(const DrvRun *run);

/* Those kinds of an entry's attributes: its store's, and over them its row's. */
DrvAttributes *drv_recorded_get(DrvRun *run, DrvSide side, const char *path, const DrvEntry *entry, DrvKeep kinds,
                                GError **error);

/* Takes the row of what was copied along, if the job does that. A failure stops the run. */
void drv_recorded_copy_row(DrvRun *run, const DrvAction *action);
void drv_recorded_forget(DrvRun *run, const char *path);
gboolean drv_recorded_save(DrvRun *run, GError **error);
