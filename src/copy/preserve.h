/* copy/preserve.h: gives copies the attributes of their sources. Each call does nothing unless the job keeps any. */
#pragma once
#include "copy/action.h"
#include "copy/run.h"

/* Reads the source's sidecar. */
gboolean drv_preserve_begin(DrvRun *run, const DrvEntry *source_root, GError **error);

/* All that a new copy should have. */
DrvAttributes *drv_preserve_wanted(DrvRun *run, const char *path, const DrvEntry *source, GError **error);

/* Those of them that the file gets before it is published. A refused owner must not cost the data. */
DrvAttributes drv_preserve_early(const DrvAttributes *wanted);

/* And the rest, afterwards. */
gboolean drv_preserve_published(DrvRun *run, const char *path, const DrvEntry *source, const DrvAttributes *wanted,
                                GError **error);

/* Changes what differs on a file or directory that was there already. */
gboolean drv_preserve_existing(DrvRun *run, const char *path, const DrvEntry *source, const DrvEntry *destination,
                               GError **error);

/* Once a directory exists: gives it what the files in it inherit, and notes it for drv_preserve_end(). */
gboolean drv_preserve_directory(DrvRun *run, const DrvAction *action, GError **error);
void drv_preserve_forget(DrvRun *run, const char *path);

/* When nothing else will touch them: the directories, deepest first. Then the destination's sidecar. */
void drv_preserve_end(DrvRun *run, guint threads);
