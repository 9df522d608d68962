/* table/delta/replay.h: the actions in a Delta table's commits and checkpoints. */
#pragma once
#include "table/state.h"

/* Which files are in the table at its last version. Actions may come in any order, from any thread. */
typedef struct DrvDeltaReplay DrvDeltaReplay;

DrvDeltaReplay *drv_delta_replay_new(DrvTableState *state);
void drv_delta_replay_free(DrvDeltaReplay *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvDeltaReplay, drv_delta_replay_free)

/* Takes one line of that version. Absolute paths and unknown features are refused. */
gboolean drv_delta_replay_take(DrvDeltaReplay *self, const json_t *action, gint64 version, GError **error);

/* Adds the files to the state. Only those of the last version are required, since VACUUM removes the others. */
gboolean drv_delta_replay_finish(DrvDeltaReplay *self, GError **error);
