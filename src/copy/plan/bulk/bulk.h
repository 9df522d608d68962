/* copy/plan/bulk/bulk.h: a job that is planned whole before its first transfer, because its names can collide, its
 * files are joined, or its sources are to be deleted.
 *
 *     survey both sides -> name the outputs -> refuse collisions -> transfer or compare -> commit -> conclude
 *
 * Paths are relative to the roots. A job of one file has their two directories as its roots. */
#pragma once
#include "codec/codec.h"
#include "copy/execute/task_result.h"

typedef enum {
    DRV_OUTCOME_PLANNED, /* each source has this, and then at most one of the others */
    DRV_OUTCOME_COPIED,
    DRV_OUTCOME_SKIPPED,
    DRV_OUTCOME_FAILED,
    DRV_OUTCOME_FAILED_CHECKSUM,
    DRV_OUTCOME_SAME, /* from here on, of a comparison */
    DRV_OUTCOME_MISSING,
    DRV_OUTCOME_OTHER_SIZE,
    DRV_OUTCOME_OTHER_CHECKSUM,
    DRV_OUTCOME_COUNT,
} DrvBulkOutcome;

typedef struct {
    const char *path, *output; /* `output` is NULL while it is only planned */
    guint64 size;
} DrvBulkFile;

/* Each function is optional, and gets `data`. */
struct DrvBulkSpec {
    gboolean recodes;      /* a source whose name has a codec's suffix is decompressed */
    const DrvCodec *codec; /* and then, each is compressed with this, if it is not NULL */
    gboolean joins;        /* `select` names groups */
    guint64 target_size;   /* of the sources in one output; 0: no limit */
    gboolean adds;         /* the groups' outputs join those of earlier runs, and take new names */
    gboolean largest_first;
    gboolean lists_extras;     /* a comparison also reports what only the destination has */
    const char *reserved;      /* a path that no output may have, or NULL */
    gboolean takes_named_only; /* and not the whole source; see drv_bulk_take() */

    /* Before the survey, in the job's thread: may call the two functions below. */
    gboolean (*supply)(DrvBulk *bulk, gpointer data, GError **error);

    /* For each file and empty directory, in any thread. Sets `*is_taken`, and where files are joined their `*group`,
     * whose last step names the outputs. */
    gboolean (*select)(const DrvEntry *entry, gboolean *is_taken, char **group, gpointer data, GError **error);

    /* In any thread. A file that is copied within a transaction is not yet published. */
    gboolean (*note)(DrvBulkOutcome outcome, const DrvBulkFile *file, gpointer data, GError **error);

    /* If all has gone well, before any transaction is committed: may deliver files of its own. */
    gboolean (*supplement)(DrvRun *run, gpointer data, GError **error);

    /* At the end, even if some files have failed, while the destination is still locked. */
    gboolean (*conclude)(DrvRun *run, gpointer data, GError **error);
    gpointer data;
};

/* Takes a file, or a directory and all that is in it. */
void drv_bulk_take(DrvBulk *self, const char *path);

/* A source of this path and size was copied before, and is skipped without a look at the destination. */
void drv_bulk_skip(DrvBulk *self, const DrvBulkFile *file);

/* For the engine: the stages in place of those of a plain copy, and the work of its two pools. */
void drv_bulk_run(DrvRun *run);
void drv_bulk_list(GBytes *item, gpointer run);
void drv_bulk_work(GBytes *item, gpointer run);
void drv_bulk_settle(DrvRun *run, GBytes *item, const DrvCopyResult *task_result);
