/* shell/copy_move.h: copies and moves for the verbs, through the engine. A failure with one file is reported. */
#pragma once
#include "copy/spec.h"
#include "shell/path_data.h"

/* The engine's settings for a verb with the options -f, -p and -t. */
gboolean drv_shell_copy_spec(const DrvShell *shell, DrvCopySpec *spec, GError **error);

/* Copies `source` so that it becomes `target`, a path on that store. */
gboolean drv_shell_copy(const DrvShell *shell, DrvCopySpec spec, const DrvPathData *source, DrvLocation target,
                        GError **error);

/* The same, and removes each file whose copy is verified and durable, and then the directories that this empties.
 * Within a store that can rename, and unless `spec` asks for attributes or overwrites, it renames instead. */
gboolean drv_shell_move(const DrvShell *shell, DrvCopySpec spec, const DrvPathData *source, DrvLocation target,
                        GError **error);

/* Whether an earlier run made `target` as the copy of this directory, and did not finish. See copy/commit/layout.h. */
gboolean drv_shell_move_is_unfinished(const DrvPathData *source, const DrvPathData *target, GError **error);
