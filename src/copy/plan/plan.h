/* copy/plan/plan.h: decides what one name needs, from what the two sides have under it. */
#pragma once
#include "copy/plan/action.h"
#include "copy/plan/pairing.h"
#include "copy/run.h"

/* The directory in which a name was found. */
typedef struct DrvParent DrvParent;
struct DrvParent {
    DrvRun *run;
    const DrvEntry *source; /* NULL if the source lacks it, or is known to lack the name */
    gboolean is_extra;
    DrvReach reach; /* of the name */

    /* Called before a file is queued, since the directory may not exist yet. It reports its own failure. */
    gboolean (*provide)(DrvParent *self);
    gboolean may_be_missing; /* that is, unless a file was queued */
    guint32 hidden;          /* once it is provided; see copy/attributes/modes.h */
    guint64 taken;           /* counts what the source has there and the filter lets through */
};

void drv_plan_name(DrvParent *parent, const char *path, const DrvNameEntries *sources,
                   const DrvNameEntries *destinations);

/* Queues a directory or a file of the source, with its counterpart if there is one. */
void drv_plan_source(DrvRun *run, DrvAction *action);

/* After a dead run: queues the removal of `entry` if it is that run's temporary file, or a search of a directory. */
void drv_plan_sweep(DrvRun *run, const char *path, const DrvEntry *entry);

/* Before a delete, the source is asked for the path itself, since a listing can miss what is renamed under it.
 * `directory` is the source's that lacks it. */
gboolean drv_plan_confirm_extra(DrvRun *run, const char *path, DrvEntryType type, const DrvEntry *directory);
