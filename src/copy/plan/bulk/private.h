/* copy/plan/bulk/private.h: what the stages of a bulk job share. */
#pragma once
#include "copy/plan/bulk/bulk.h"
#include "storage/stale_prefix.h"

struct DrvBulk {
    DrvRun *run;
    const DrvBulkSpec *spec;
    char *only_name;        /* what the one file of the job is to be called, if not by its own name */
    atomic_bool is_refused; /* the plan makes no sense, and nothing will be copied */

    /* In the order in which they are filled. */
    DrvSpool *sources;     /* of DrvBulkRow: what the listing found and what is skipped, by path */
    DrvSpool *folders;     /* of paths: the directories that hold those which are taken */
    DrvSpool *groups;      /* of DrvBulkRow: sources to be joined, after the numbers that their outputs' name has had */
    DrvSpool *stems;       /* of DrvBulkRow: the paths of those outputs, up to their numbers */
    DrvSpool *names;       /* of DrvBulkRow: outputs, directories and what exists, by name without a codec's suffix */
    DrvSpool *directories; /* of actions: those to create, or to give attributes */
    DrvSpool *queue;       /* of actions: the files, in the order of work */

    DrvMemberFile members;
    guint64 outputs; /* that were named */
};

/* Whether the job looks at all that the destination has and the source lacks. */
static inline gboolean drv_bulk_lists_extras(const DrvBulk *self)
{
    const DrvRun *run = self->run;

    return (self->spec->lists_extras || run->spec->deletes.is_on) && run->roots.type == DRV_ENTRY_DIRECTORY &&
           !run->spec->selection;
}

typedef enum {
    DRV_BULK_EXISTING,
    DRV_BULK_SKIPPED,
    DRV_BULK_SOURCE,
    DRV_BULK_DIRECTORY,
    DRV_BULK_OUTPUT,
    DRV_BULK_EXTRA, /* for a lister to confirm */
} DrvBulkRowKind;

typedef struct {
    DrvBulkRowKind kind;
    const char *path;
    const char *label; /* a source's group, or the output of a file that is skipped */
    gboolean has_entry;
    DrvEntry entry;       /* a source's, an output's first source, or what the destination has at the path */
    guint64 count;        /* a skipped file's size, or an output's number; of a directory, 1 if it holds something */
    DrvFileOrigin origin; /* of an output */
} DrvBulkRow;

extern const DrvField drv_bulk_row_fields[];

/* The row borrows from `item`. */
DrvBulkRow drv_bulk_row_unpack(GBytes *item);

/* Puts the row under a key of several texts, which ends at a NULL. A failure stops the run. */
void drv_bulk_put(DrvBulk *self, DrvSpool *spool, const DrvBulkRow *row, ...) G_GNUC_NULL_TERMINATED;

/* Puts it among the names. */
void drv_bulk_put_name(DrvBulk *self, const DrvBulkRow *row);

/* `path` without a codec's suffix. */
char *drv_bulk_stem(const char *path);

/* Reports why `path` cannot be planned, and sets `is_refused`. */
void drv_bulk_refuse(DrvBulk *self, const char *path, const char *hint, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* The stages of the plan, in their order. The first two only queue work for the listers. */
void drv_bulk_list_source(DrvBulk *self, const DrvEntry *root);
gboolean drv_bulk_name_files(DrvBulk *self, GError **error);
gboolean drv_bulk_list_destination(DrvBulk *self, GError **error);
gboolean drv_bulk_cut_groups(DrvBulk *self, GError **error);
gboolean drv_bulk_match_names(DrvBulk *self, GError **error);

/* Notes the numbers that a file at the destination ends in, for the groups that it could be an output of. */
void drv_bulk_note_numbers(DrvBulk *self, const char *name);

/* For what only the destination has: notes it as a difference, or queues it for the second, which has it deleted.
 * `is_superseded`: an output differs from it only in a codec's suffix. */
void drv_bulk_plan_extra(DrvBulk *self, const DrvBulkRow *existing, gboolean is_superseded);
void drv_bulk_confirm_extra(DrvBulk *self, const DrvBulkRow *extra);
