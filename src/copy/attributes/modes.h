/* copy/attributes/modes.h: modes that let no one read a copy who cannot read its source.
 *
 * A directory of the destination that was there already may let in the group or the others where the source's keeps
 * them out. Their bits are then `hidden`: what is made in that directory goes without them. */
#pragma once
#include "copy/plan/action.h"
#include "copy/run.h"

/* Whether the job limits modes, and the destination has any. */
gboolean drv_modes_are_limited(const DrvRun *run);

/* A new file's DrvAttributes.mode_limit. */
gboolean drv_modes_limit(const DrvRun *run, const DrvEntry *source, guint32 hidden, guint32 *limit, GError **error);

/* A file is written by its owner, and so becomes read-only like its source only once it is published. One that
 * `is_deferred` is left to drv_preserve_end(). */
void drv_modes_finish_file(DrvRun *run, const char *path, const DrvEntry *source, gboolean is_deferred);

/* The rights that the group and the others have on the action's existing copy, and no longer on its source. None where
 * the job keeps exact modes, or is not one of drover's own commands. */
guint32 drv_modes_excess(const DrvRun *run, const DrvAction *action);

/* Takes those away, and gives the mode that the copy then has. */
guint32 drv_modes_narrow(DrvRun *run, const DrvAction *action);

/* The bits that are hidden in a directory that has the mode `copy`, and whose source has the mode `source`. */
guint32 drv_modes_hidden_in(guint32 source, guint32 copy);

/* `mode`, less what would depend on which group the file has. */
guint32 drv_modes_for_any_group(guint32 mode);

/* See drv_acl_plain_mode(). The second asks for the ACL of a source, which its sidecar may hold. */
guint32 drv_modes_without_acl(const DrvAttributes *attributes);
gboolean drv_modes_fold_acl(DrvRun *run, const char *path, const DrvEntry *source, guint32 *mode, GError **error);

/* A copy of `attributes` whose mode and ACL lack the `hidden` bits. */
DrvAttributes *drv_modes_hide(const DrvAttributes *attributes, guint32 hidden);
