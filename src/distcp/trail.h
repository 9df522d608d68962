/* distcp/trail.h: what -log and -xtrack write about a copy. Without them, it does nothing. */
#pragma once
#include "distcp/distcp.h"

typedef struct DrvTrail DrvTrail; /* may be shared between threads */

/* The engine's root is `name` under `target`. `is_file` says that the root is the one file that is copied. */
DrvTrail *drv_trail_new(const DrvDistcp *options, DrvStores *stores, DrvLocation target, const char *name,
                        gboolean is_file, GError **error);
void drv_trail_free(DrvTrail *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvTrail, drv_trail_free)

gboolean drv_trail_note_source(DrvTrail *self, const char *path, const DrvEntry *entry, GError **error);
void drv_trail_note_outcome(DrvTrail *self, const DrvOutcome *outcome);

/* After a failure only the log is written, without its _SUCCESS. */
gboolean drv_trail_save(DrvTrail *self, gboolean has_succeeded, GError **error);
