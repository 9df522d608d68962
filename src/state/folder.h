/* state/folder.h: where a destination's locks, journals and markers live.
 *
 * That is PARENT/.NAME.drover/, so that the destination itself stays unchanged for stock tools. On an object store,
 * and under a parent that we cannot write to, it is DST/.drover/. Every run looks in both.
 * Locks and markers are as open as the folder, so that users can see each other's. What names files is private. */
#pragma once
#include "state/document.h"
#include "state/lock.h"

typedef struct {
    DrvStorage *storage;
    char *places[3]; /* the preferred one first; NULL-terminated */
    char *destination;
    guint32 mode; /* of a place that is made, as open as the data. 0: the destination's, or 0700 if it has none yet */
} DrvStateFolder;

DrvStateFolder *drv_state_folder_new(DrvStorage *storage, const char *destination, DrvEntryType type);
void drv_state_folder_free(DrvStateFolder *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvStateFolder, drv_state_folder_free)

/* The `mode` for the state of a copy of `data`. */
guint32 drv_state_mode_for(const DrvEntry *data);
guint32 drv_state_folder_mode(DrvStateFolder *self);

/* Takes the lock `name` in the first place that we may write to, and gives the lock's directory there. */
DrvLock *drv_state_folder_claim(DrvStateFolder *self, const char *name, char **directory, GError **error);

/* The entries of one place. One that we may not read holds nothing of ours. */
GPtrArray *drv_state_folder_list(DrvStateFolder *self, const char *place, GError **error);

/* The file of that name in either place; of two, the newer. NULL without an error if there is none. */
DrvEntry *drv_state_folder_find(DrvStateFolder *self, const char *name, GError **error);

/* Removes `directory`, and then the place that holds it, as far as they are empty. */
void drv_state_folder_tidy(DrvStateFolder *self, const char *directory);
