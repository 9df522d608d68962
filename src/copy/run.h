/* copy/run.h: what the stages of one job share. Paths here are relative to the two roots; "" is the root itself. */
#pragma once
#include "base/pool.h"
#include "base/rate.h"
#include "base/report.h"
#include "copy/attributes/sidecar.h"
#include "copy/commit/recovery.h"
#include "copy/plan/action.h"
#include "copy/spec.h"
#include "yarn/task.h"

#include <stdio.h>

typedef struct DrvBulk DrvBulk;
typedef struct DrvCommit DrvCommit;
typedef struct DrvDirectories DrvDirectories;
typedef struct DrvRemote DrvRemote;

/* Set by copy/plan/roots.h, and then constant. */
typedef struct {
    DrvEntryType type;
    GPtrArray *merged; /* of DrvEntry: those of several sources that give their contents */
    gboolean is_one_store;
    char *destination_in_source, *source_in_destination; /* where one root lies under the other, or NULL */
    char *destination_id;                                /* its root's version, if a link could lead there */
    guint32 state_mode;                                  /* see DrvStateFolder */
} DrvRunRoots;

/* What all transfers share. */
typedef struct {
    gsize buffer_memory;
    DrvBudget *budget;
    DrvRate rate;
    atomic_bool no_part_copies; /* the store has refused to copy a part by itself */
} DrvRunIo;

/* See copy/commit/. */
typedef struct {
    DrvRecovery *recovery;         /* NULL if nothing is to be written, and once the journal has ended */
    DrvWriterLock *lock;           /* the spec's, our own, or NULL */
    DrvStateFolder *locked_folder; /* if it is our own */
    DrvCommit *transaction;        /* takes the prepared files; or NULL */
    atomic_bool has_gaps;          /* some directory of the destination was not seen whole */
    DrvTicker *flusher;
    gboolean follows_unflushed_run;
    gint64 unflushed_since;
} DrvRunCommit;

/* See copy/attributes/ and copy/execute/directories.h. */
typedef struct {
    DrvKeep keep;                                     /* the spec's, and what a raw path adds */
    DrvSidecar *source_sidecar, *destination_sidecar; /* or NULL */
    DrvDirectories *directories;
    gboolean is_root_checked;
    atomic_bool is_root_shared, has_met_open_copy;
    _Atomic guint32 hidden_by_root; /* from the exact modes of what a shared root holds */
} DrvRunAttributes;

/* Work for a later stage. The run's mutex guards the spools while workers add to them. */
typedef struct {
    DrvSpool *extra_files, *extra_directories; /* of paths, to delete if all else succeeds */
    DrvSpool *replacements;                    /* of actions that must wait for those deletes */
    DrvSpool *success_files;                   /* of actions; see copy/execute/success.h */
    DrvSpool *failed_directories;              /* where those must not be published */
    DrvSpool *attributes;                      /* of actions, whose attributes are set at the end */
    DrvSpool *moved_sources;                   /* of actions, whose sources are deleted after that */
    DrvSpool *events;                          /* to be given in order */
    atomic_bool releases_success_files;
} DrvRunDeferred;

typedef struct {
    const DrvCopySpec *spec;
    DrvReport *report;
    DrvStorage *from, *to; /* `from` is NULL if there are several sources */
    char *source_root, *destination_root;
    DrvEquality equality; /* the spec's, or a stricter one */
    DrvPool *listers, *workers;
    guint threads;     /* the most that `workers` has */
    DrvBulk *bulk;     /* the bulk planner, or NULL */
    DrvRemote *remote; /* in a driver on YARN, or NULL */
    DrvTask *task;     /* in one of its tasks, or NULL */

    DrvRunRoots roots;
    DrvRunIo io;
    DrvRunCommit commit;
    DrvRunAttributes attributes;
    DrvRunDeferred deferred;

    atomic_bool has_taken_file;
    DrvMutex mutex; /* guards the rest */
    GError *fatal;
    FILE *failed_list;
    int failed_list_errno;
} DrvRun;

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

DrvStateFolder *drv_run_state_folder(const DrvRun *self);

/* The check of storage/location/plaintext.h, for the copy at `path`. A comparison always passes. */
gboolean drv_run_check_plaintext(const DrvRun *self, const DrvEntry *source, const char *path, GError **error);

/* How to list a directory of the source whose files will be compared with copies, so that none is taken for unchanged
 * while it is open. */
DrvListMode drv_run_source_list_mode(const DrvRun *self, const DrvEntry *directory);

/* Sets DRV_IS_OPEN as such a listing would. */
gboolean drv_run_check_open(const DrvRun *self, DrvEntry *source, GError **error);

/* Reports that `path` failed, as "cannot VERB URL: cause". The URL is `where` on `storage`. Takes `*error`.
 * If the error means that nothing else can succeed either, the run stops. */
void drv_run_fail(DrvRun *self, const char *path, const char *verb, DrvStorage *storage, const char *where,
                  GError **error);

/* Stops the run for a reason that is not about one path. Takes `*error`. */
void drv_run_stop(DrvRun *self, GError **error);

gboolean drv_run_is_stopped(DrvRun *self);

/* Call it before each publish and delete: DRV_ERROR_UNREACHABLE if another run has taken this one for dead. */
gboolean drv_run_check(DrvRun *self, GError **error);

/* What the job's filter says. Its failure is reported, and leaves the path out. */
DrvVerdict drv_run_filter(DrvRun *self, const char *path, const DrvEntry *entry, gboolean is_source);

/* Calls the job's `on_file`. The second does so for each of the action's sources, and fills in what that says. */
void drv_run_notify(DrvRun *self, DrvOutcome outcome);
void drv_run_notify_all(DrvRun *self, const DrvAction *action, DrvOutcome outcome);

/* The same for a file that needs no copy, which it also counts. */
void drv_run_skip(DrvRun *self, const DrvAction *action, gboolean was_open);

/* Counts a file that was read, and warns of it, if it is open for writing or has no checksum. TRUE if it does. */
gboolean drv_run_note_doubts(DrvRun *self, const DrvEntry *source, gboolean is_open, gboolean is_unverified);

/* Whether anything has failed so far, or the job is cancelled. */
gboolean drv_run_has_errors(DrvRun *self);

/* What was done, or in a dry run would be; and what differs. */
void drv_run_note_action(DrvRun *self, const char *name, const char *path, DrvEntryType type, guint64 size);
void drv_run_note_difference(DrvRun *self, const char *name, const char *path, DrvEntryType type, const char *detail);
gboolean drv_run_emit_findings(DrvRun *self, GError **error);

/* Puts a record into a spool that the run's mutex guards. A failure stops the run. */
void drv_run_defer(DrvRun *self, DrvSpool *spool, const char *key, const DrvField *fields, const void *record);

/* The same for drv_run_by_depth(), which has a pool work through the deepest actions, and then each level above. */
void drv_run_defer_by_depth(DrvRun *self, DrvSpool *spool, const DrvAction *action);
gboolean drv_run_by_depth(DrvSpool *spool, DrvPool *pool, GError **error);

/* Adds a line to the list of failed paths. */
void drv_run_list_failure(DrvRun *self, const char *path);
