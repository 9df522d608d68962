/* hive/migrate/files/switch/slots.h: the directories, in a table's own, that its units take turns in.
 *
 * A unit's first slot is its usual place. When it changes, it moves to one under DRV_ALTERNATE_DIR, and the next time
 * back. The slot that it leaves stays until the next run, for the queries that are still reading it. A list in the
 * state folder names the slots that are drover's though no unit is there. Paths are relative to the table's directory.
 */
#pragma once
#include "hive/model/target_dir.h"

typedef struct DrvSlots DrvSlots; /* may be shared between threads, but for saving and removing */

DrvSlots *drv_slots_load(const DrvTargetDir *dir, GError **error);
void drv_slots_free(DrvSlots *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvSlots, drv_slots_free)

/* A unit is at this location now; and the same of one that is to leave it. One outside the directory is ignored. */
void drv_slots_note_used(DrvSlots *self, const char *location);
void drv_slots_retire(DrvSlots *self, const char *location);

/* After all units are noted: a slot apart from all that are used or chosen, `usual` if possible. `name` is the unit's.
 * `*is_ours` says whether what lies there is drover's. */
char *drv_slots_choose(DrvSlots *self, const char *usual, const char *name, gboolean *is_ours);

/* Before anything is written to a slot. */
gboolean drv_slots_save(DrvSlots *self, GError **error);

/* After the switch: removes the slots that earlier runs have left, and keeps the list of those that this one has. */
gboolean drv_slots_remove_unused(DrvSlots *self, DrvHiveJob *job, GError **error);
