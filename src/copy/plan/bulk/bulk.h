/* copy/plan/bulk/bulk.h: the planner for a job that is planned whole before its first transfer, because its names can
 * collide, its files are joined, or its sources are to be deleted.
 *
 *     list both sides -> name the outputs -> refuse collisions -> queue the actions
 *
 * Paths are relative to the roots. A job of one file has their two directories as its roots. */
#pragma once
#include "copy/plan/roots.h"

typedef struct DrvBulk DrvBulk;

typedef gboolean (*DrvBulkHook)(DrvRun *run, gpointer data, GError **error);

typedef struct {
    const char *path, *output; /* `output` is NULL while it is only planned */
    guint64 size;
} DrvBulkFile;

/* Each function is optional, and gets `data`. */
struct DrvBulkSpec {
    gboolean recodes;        /* a source whose name has a codec's suffix is decompressed */
    const DrvCodec *codec;   /* and then, each is compressed with this, if it is not NULL */
    gboolean joins;          /* `select` names groups */
    guint64 target_size;     /* of the sources in one output; 0: no limit */
    gboolean adds;           /* the groups' outputs join those of earlier runs, and take new names */
    gboolean counts_outputs; /* a group's outputs end in nothing, 1, 2 and so on, not in their counts of members */
    gboolean numbers_files;  /* each name gets a running number before it, from `first_number` */
    guint64 first_number;
    gboolean largest_first;
    gboolean lists_extras;     /* a comparison also reports what only the destination has */
    const char *reserved;      /* a path that no output may have, or NULL */
    gboolean takes_named_only; /* and not the whole source; see drv_bulk_take() */

    /* Before the listing, in the job's thread: may call the two functions below. */
    gboolean (*supply)(DrvBulk *bulk, gpointer data, GError **error);

    /* For each file and empty directory, in any thread. Sets `*is_taken`, and where files are joined their `*group`,
     * whose last step names the outputs. */
    gboolean (*select)(const DrvEntry *entry, gboolean *is_taken, char **group, gpointer data, GError **error);

    /* If all has gone well, before any transaction is committed: may publish files of its own. */
    DrvBulkHook supplement;

    /* At the end, even if some files have failed, while the destination is still locked. */
    DrvBulkHook conclude;
    gpointer data;
};

/* Takes a file, or a directory and all that is in it. */
void drv_bulk_take(DrvBulk *self, const char *path);

/* A source of this path and size was copied before, and is skipped without a look at the destination. */
void drv_bulk_skip(DrvBulk *self, const DrvBulkFile *file);

/* The rest is for the engine. */
DrvBulk *drv_bulk_new(DrvRun *run);
void drv_bulk_free(DrvBulk *self);

/* Plans all, and queues it for the workers. FALSE without an error: the run has been stopped already. */
gboolean drv_bulk_start(DrvBulk *self, DrvRoots *roots, GError **error);

/* The listers' work. */
void drv_bulk_list(GBytes *item, gpointer run);
gsize drv_bulk_listing_memory(GBytes *item);

/* Calls one of the spec's hooks, if it is set. A failure stops the run. */
void drv_bulk_call(DrvBulk *self, DrvBulkHook hook);

/* Removes the source's directories that a move has emptied. */
void drv_bulk_remove_emptied(DrvBulk *self);
