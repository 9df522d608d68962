/* copy/run.h: what all stages of one job may know. Paths here are relative to the two roots; "" is the root itself. */
#pragma once
#include "base/report.h"
#include "copy/execute/part_copy.h"
#include "copy/plan/action.h"
#include "copy/spec.h"
#include "yarn/task.h"

/* Set by copy/plan/roots.h, and then constant. */
typedef struct {
    DrvEntryType type;
    GPtrArray *merged; /* of DrvEntry: those of several sources that give their contents */
    gboolean is_one_store;
    char *destination_in_source, *source_in_destination; /* where one root lies under the other, or NULL */
    char *destination_id;                                /* its root's version, if a link could lead there */
    guint32 state_mode;                                  /* see DrvStateFolder */
} DrvRunRoots;

typedef struct {
    const DrvCopySpec *spec;
    DrvReport *report;
    DrvStorage *from, *to; /* `from` is NULL if there are several sources */
    char *source_root, *destination_root;
    DrvRunRoots roots;
    DrvEquality equality; /* the spec's, or a stricter one */
    DrvKeep keep;         /* the spec's attributes, and what a raw path adds */
    DrvPool *listers, *workers;
    guint threads; /* the most that `workers` has */
    DrvCopyIo io;
    DrvTask *task; /* in a task on YARN, or NULL */
    atomic_bool has_taken_file;

    /* Each stage's own state. Only its own files see into it; the others call its functions. */
    struct DrvFindings *findings;
    struct DrvCommitter *committer;
    struct DrvPreserve *preserve;
    struct DrvDirectories *directories;
    struct DrvDeletes *deletes;
    struct DrvSuccessFiles *success;
    struct DrvMoves *moves;
    struct DrvListings *listings;
    struct DrvCopyRecord *copy_record;
    struct DrvBulk *bulk;     /* NULL with the streaming planner */
    struct DrvRemote *remote; /* NULL but in a driver on YARN */
} DrvRun;

/* Of each spool in which a stage keeps work for later. */
#define DRV_RUN_SPOOL_MEMORY (512 * (gsize)1024)

/* Once `spec` and `report` are set: shares out the limits, and sets up the pools and the stages. */
void drv_run_init(DrvRun *self, DrvPoolWork list, gsize (*weigh_listing)(GBytes *item), DrvPoolWork work);
void drv_run_clear(DrvRun *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvRun, drv_run_clear)

static inline gboolean drv_run_compares(const DrvRun *self)
{
    return self->spec->mode >= DRV_MODE_COMPARE;
}

static inline gboolean drv_run_moves(const DrvRun *self)
{
    return self->spec->mode == DRV_MODE_MOVE;
}

static inline gboolean drv_run_writes(const DrvRun *self)
{
    return !self->spec->dry_run && !drv_run_compares(self);
}

char *drv_run_destination(const DrvRun *self, const char *path);

/* Whether the destination's store can do that at the root. */
gboolean drv_run_destination_can(const DrvRun *self, DrvCaps capability);

/* Whether the action's destination exists, and is to keep its attributes. */
gboolean drv_run_keeps_attributes(const DrvRun *self, const DrvAction *action);

DrvStateFolder *drv_run_state_folder(const DrvRun *self);

/* The check of storage/location/plaintext.h, for the copy at `path`. A comparison always passes. */
gboolean drv_run_check_plaintext(const DrvRun *self, const DrvEntry *source, const char *path, GError **error);

/* How to list a directory of the source whose files will be compared with copies, so that none is taken for unchanged
 * while it is open. */
DrvListMode drv_run_source_list_mode(const DrvRun *self, const DrvEntry *directory);

/* Sets DRV_IS_OPEN as such a listing would. */
gboolean drv_run_check_open(const DrvRun *self, DrvEntry *source, GError **error);

/* What the job's filter says. Its failure is reported, and leaves the path out. */
DrvVerdict drv_run_filter(DrvRun *self, const char *path, const DrvEntry *entry, gboolean is_source);

/* Calls the job's `on_file`. The second does so for each of the action's sources, and fills in what that says. */
void drv_run_notify(DrvRun *self, DrvOutcome outcome);
void drv_run_notify_all(DrvRun *self, const DrvAction *action, DrvOutcome outcome);

/* The same for a file that needs no copy, which it also counts. */
void drv_run_skip(DrvRun *self, const DrvAction *action, gboolean was_open);

/* Puts a record into a spool. A failure stops the run. */
void drv_run_defer(DrvRun *self, DrvSpool *spool, const char *key, const DrvField *fields, const void *record);

/* The same for drv_run_by_depth(), which has a pool work through the deepest actions, and then each level above. */
void drv_run_defer_by_depth(DrvRun *self, DrvSpool *spool, const DrvAction *action);
gboolean drv_run_by_depth(DrvSpool *spool, DrvPool *pool, GError **error);
