/* copy/execute/delete.h: deletes what the source lacks: files in parallel, then directories, deepest first. Nothing is
 * deleted after any failure, and no directory with anything in it, so that only what was listed can go. */
#pragma once
#include "copy/run.h"

typedef struct DrvDeletes DrvDeletes;

DrvDeletes *drv_deletes_new(void);
void drv_deletes_free(DrvDeletes *self);

/* For the planners. The second keeps `path`, and so the directories above it. */
void drv_delete_later(DrvRun *run, const char *path, DrvEntryType type);
void drv_delete_keep(DrvRun *run, const char *path);
gboolean drv_delete_is_planned(const DrvRun *run);

/* An action whose name is in use until the deletes are done. The second visits them, with the run as its data. */
void drv_delete_then_replace(DrvRun *run, const DrvAction *action);
gboolean drv_delete_each_replacement(DrvRun *run, DrvSpoolVisit visit, GError **error);

/* Call it when all else has ended. FALSE if anything that was to go is still there. */
gboolean drv_delete_extras(DrvRun *run);
