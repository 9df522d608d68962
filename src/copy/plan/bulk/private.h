/* copy/plan/bulk/private.h: what the stages of a bulk job share. */
#pragma once
#include "copy/plan/bulk/bulk.h"
#include "copy/commit/commit.h"
#include "copy/execute/compare.h"
#include "copy/execute/transfer.h"
#include "copy/plan/action.h"
#include "storage/stale_prefix.h"

struct DrvBulk {
    DrvRun *run;
    const DrvBulkSpec *spec;
    char *only_name;        /* what the one file of the job is to be called, if not by its own name */
    atomic_bool is_refused; /* the plan makes no sense, and nothing will be copied */

    /* In the order in which they are filled; guarded by the run's mutex. */
    DrvSpool *sources;     /* of DrvBulkRow: what the survey found and what is passed over, by path */
    DrvSpool *folders;     /* of paths: the directories that hold those which are taken */
    DrvSpool *groups;      /* of DrvBulkRow: sources to be joined, after the numbers that their outputs' name has had */
    DrvSpool *stems;       /* of DrvBulkRow: the paths of those outputs, up to their numbers */
    DrvSpool *names;       /* of DrvBulkRow: outputs, directories and what exists, by name without a codec's suffix */
    DrvSpool *directories; /* of DrvBulkRow: those to create */
    DrvSpool *queue;       /* of DrvBulkRow: outputs in the order of work */

    int roster; /* a scratch file of the outputs' members, written before the work and read during it */
    guint64 roster_length;
};

static inline gboolean drv_bulk_lists_extras(const DrvBulk *self)
{
    return self->spec->lists_extras && self->run->roots.type == DRV_ENTRY_DIRECTORY && !self->run->spec->selection;
}

typedef enum {
    DRV_BULK_EXISTING,
    DRV_BULK_SKIPPED,
    DRV_BULK_SOURCE,
    DRV_BULK_DIRECTORY,
    DRV_BULK_OUTPUT
} DrvBulkRowKind;

typedef struct {
    DrvBulkRowKind kind;
    const char *path;
    const char *label; /* a source's group, or the output of a file that is passed over; "" if there is none */
    gboolean has_entry;
    DrvEntry entry; /* a source's, or what the destination has at the path */

    guint64 count, bytes; /* of an output's members; a directory that holds something has a `count` of 1 */
    guint64 first;        /* the first member's place in the roster */
    const DrvCodec *codec;
} DrvBulkRow;

GByteArray *drv_bulk_row_pack(const DrvBulkRow *self);

/* The row borrows from `item`. */
DrvBulkRow drv_bulk_row_unpack(GBytes *item);

/* Puts the row under a key of several texts, which ends at a NULL. A failure stops the run. */
void drv_bulk_put(DrvBulk *self, DrvSpool *spool, const DrvBulkRow *row, ...) G_GNUC_NULL_TERMINATED;

/* Puts it among the names. */
void drv_bulk_put_name(DrvBulk *self, const DrvBulkRow *row);

/* Adds a source to the output, whose members must follow each other. */
gboolean drv_roster_add(DrvBulk *self, DrvBulkRow *output, const DrvBulkRow *source, GError **error);

typedef gboolean (*DrvMemberVisit)(const DrvBulkRow *source, gpointer data, GError **error);
gboolean drv_roster_each(const DrvBulk *self, const DrvBulkRow *output, DrvMemberVisit visit, gpointer data,
                         GError **error);
char *drv_roster_first_url(const DrvBulk *self, const DrvBulkRow *output);

/* The codec that the source is decompressed with, or NULL. */
const DrvCodec *drv_bulk_decoder(const DrvBulk *self, const char *path);

/* Tells the job's `note`; the second, of each member. */
void drv_bulk_note(DrvBulk *self, DrvBulkOutcome outcome, const DrvBulkFile *file);
void drv_bulk_note_members(DrvBulk *self, DrvBulkOutcome outcome, const DrvBulkRow *output);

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

/* Writes an output that is not simply a copy of one file. */
gboolean drv_bulk_convert(DrvBulk *self, const DrvBulkRow *output, guint32 mode_limit, DrvPublication *publication,
                          GError **error);

/* Compares the members' contents with those of the output's `entry`, whatever the codecs. */
gboolean drv_bulk_compare(DrvBulk *self, const DrvBulkRow *output, DrvDifference *difference, GError **error);
