/* copy/plan/pairing.h: one directory's two listings, matched by name. They may have any order and length. */
#pragma once
#include "storage/storage.h"

typedef struct DrvPairing DrvPairing; /* one thread at a time */

typedef enum { DRV_SOURCE, DRV_DESTINATION } DrvSide;

/* What one side has under a name. An object store can have both. */
typedef struct {
    const DrvEntry *file; /* or an OTHER */
    const DrvEntry *directory;
} DrvNameEntries;

typedef void (*DrvPairVisit)(const char *name, const DrvNameEntries *source, const DrvNameEntries *destination,
                             gpointer data);

DrvPairing *drv_pairing_new(void);
void drv_pairing_free(DrvPairing *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvPairing, drv_pairing_free)

/* An entry that is added twice counts once. */
gboolean drv_pairing_add(DrvPairing *self, DrvSide side, const DrvEntry *entry, GError **error);

/* Adds what a directory holds, but for drover's own entries. Links are not followed. */
gboolean drv_pairing_list(DrvPairing *self, DrvSide side, DrvStorage *storage, const char *path, GError **error);

/* Visits each name once, in byte order. */
gboolean drv_pairing_each(DrvPairing *self, DrvPairVisit visit, gpointer data, GError **error);
