/* copy/listings.h: how the planners list the two trees. On an object store, one request serves many directories. */
#pragma once
#include "copy/plan/pairing.h"
#include "copy/run.h"

typedef struct DrvListings DrvListings;

DrvListings *drv_listings_new(void);
void drv_listings_free(DrvListings *self);

/* As drv_storage_list(), for a directory of that side that the run has not changed yet. */
gboolean drv_run_list(DrvRun *run, DrvSide side, DrvStorage *storage, const char *path, DrvListMode mode,
                      DrvListVisit visit, gpointer data, GError **error);

/* The entry of a source directory that such a listing has shown all there is to know of, its state folder included.
 * Otherwise NULL. */
DrvEntry *drv_run_find_listed_source(DrvRun *run, const char *path);

/* Adds the paths of the objects that would keep an emptied directory in being: its marker, and the record of an earlier
 * copy to it. FALSE if the listings do not tell all, so that it needs drv_storage_remove() too. */
gboolean drv_run_find_markers(DrvRun *run, DrvSide side, const char *path, GPtrArray *markers);
