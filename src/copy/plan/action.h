/* copy/plan/action.h: one step of the plan, as it waits in a spool. */
#pragma once
#include "base/pool.h"
#include "storage/entry.h"

typedef enum {
    DRV_ACTION_DIRECTORY, /* list both sides, and plan what is in them */
    DRV_ACTION_FILE,      /* copy or compare */
    DRV_ACTION_PROBE,     /* a selected path, of whose source only the path is known */
    DRV_ACTION_EXTRA,     /* a file that the listing of the source, a directory, lacks */
    DRV_ACTION_SWEEP,     /* a dead run's temporary file, or a directory to search for them */
} DrvActionKind;

typedef struct {
    DrvActionKind kind;
    const char *path; /* relative to the roots */
    gboolean has_source, has_destination;
    gboolean is_extra;            /* a directory that is to be deleted, as is all that it holds */
    gboolean is_implied;          /* a directory that the filter passes over */
    gboolean is_shallow;          /* a directory that is not listed */
    gboolean may_lack_parent;     /* a directory whose parent no listing has provided */
    guint8 hidden;                /* of its parent; see copy/attributes/modes.h */
    DrvEntry source, destination; /* the root over several sources is a directory without a store */
} DrvAction;

/* Either entry may be NULL. The action borrows from its arguments. */
DrvAction drv_action_new(DrvActionKind kind, const char *path, const DrvEntry *source, const DrvEntry *destination);
GByteArray *drv_action_pack(const DrvAction *self);

/* The action borrows from `item`. */
DrvAction drv_action_unpack(GBytes *item);

/* Queues the action under its destination's key. */
void drv_action_push(const DrvAction *self, DrvPool *pool);
