/* copy/attributes/preserve.h: gives copies the attributes of their sources. Each call does nothing unless the job keeps
 * any. */
#pragma once
#include "copy/plan/action.h"
#include "copy/run.h"

typedef struct DrvPreserve DrvPreserve;

DrvPreserve *drv_preserve_new(void);
void drv_preserve_free(DrvPreserve *self);

/* Whether the job gives copies their exact modes. */
static inline gboolean drv_preserve_keeps_modes(const DrvRun *run)
{
    return (run->keep & (DRV_KEEP_MODE | DRV_KEEP_ACL)) != 0;
}

/* All that a new file should have, its mode limit included.  */
DrvAttributes *drv_preserve_wanted(DrvRun *run, const DrvAction *action, GError **error);

/* Those of them that the file gets before it is published. A refused owner must not cost the data. */
DrvAttributes drv_preserve_early(const DrvRun *run, const DrvAttributes *wanted);

/* And the rest, afterwards. */
gboolean drv_preserve_published(DrvRun *run, const char *path, guint64 size, const DrvAttributes *wanted,
                                GError **error);

/* Changes what differs on a file or directory that was there already. A job that compares notes it instead. */
gboolean drv_preserve_existing(DrvRun *run, const DrvAction *pair, GError **error);

/* Whether an equal file must be written again, for what only a new file can be given. */
gboolean drv_preserve_needs_rewrite(DrvRun *run, const DrvEntry *source, const DrvEntry *destination);

/* The source's mode as the job will keep it. FALSE without an error: it keeps none. */
gboolean drv_preserve_get_mode(DrvRun *run, const char *path, const DrvEntry *source, guint32 *mode, GError **error);

/* Once a directory exists: gives it what the files in it inherit, and notes it for drv_preserve_end(). */
gboolean drv_preserve_directory(DrvRun *run, const DrvAction *action, GError **error);

/* After DRV_ERROR_NO_SPACE at `path`: takes away the quotas above it that drv_preserve_end() will set anyway, and then
 * clears the error. FALSE: there is no use in trying again. */
gboolean drv_preserve_make_room(DrvRun *run, const char *path, GError **error);

/* When nothing else will touch them: the directories, deepest first. Then the destination's sidecar. */
void drv_preserve_end(DrvRun *run);
