/* state/folder.h: where a destination's locks, journals and markers live.
 *
 * That is PARENT/.NAME.drover/, so that the destination itself stays unchanged for stock tools. On an object store,
 * and under a parent that we cannot write to, it is DST/.drover/. Every run looks in both. */
#pragma once
#include "state/document.h"
#include "state/lock.h"

typedef struct {
    DrvStorage *storage;
    char *places[3]; /* the preferred one first; NULL-terminated */
} DrvStateFolder;

DrvStateFolder *drv_state_folder_new(DrvStorage *storage, const char *destination, DrvEntryType type);
void drv_state_folder_free(DrvStateFolder *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvStateFolder, drv_state_folder_free)

/* Takes the lock `name` in the first place that we may write to, and gives the lock's directory there. */
DrvLock *drv_state_folder_claim(DrvStateFolder *self, const char *name, char **directory, GError **error);

/* The entries of one place. One that we may not read holds nothing of ours. */
GPtrArray *drv_state_folder_list(DrvStateFolder *self, const char *place, GError **error);

/* The file of that name in either place; of two, the newer. NULL without an error if there is none. */
DrvEntry *drv_state_folder_find(DrvStateFolder *self, const char *name, GError **error);

/* Removes `directory`, and then the place that holds it, as far as they are empty. */
void drv_state_folder_tidy(DrvStateFolder *self, const char *directory);
