/* hive/files_private.h: what the stages of the files method share. */
#pragma once
#include "hive/files.h"
#include "hive/marker.h"
#include "hive/partition.h"
#include "hive/piece.h"
#include "hive/site.h"
#include "hive/wire/hold.h"

/* Where a change takes several steps that a reader could tell apart, the table goes under another name meanwhile. It
 * then has this under its directory as its location, since a metastore would otherwise move the files. */
#define DRV_HIDDEN_PURPOSE "new"
#define DRV_HIDDEN_LOCATION "/.drover-hidden"

/* The plan has a Thrift struct for each directory that changes. Paths are relative to the site or to that directory. */
enum {
    DRV_CHANGE_PATH = 1,
    DRV_CHANGE_SOURCE,    /* the location to copy from */
    DRV_CHANGE_ADDITIONS, /* a list of the next */
    DRV_CHANGE_REMOVALS,  /* a list of names; "" is the directory itself */
    DRV_CHANGE_ADD,       /* the source's record of a partition to add, */
    DRV_CHANGE_ALTER,     /* or to alter, */
    DRV_CHANGE_DROP,      /* or the values of one to drop */
};
enum {
    DRV_ADDITION_NAME = 1,
    DRV_ADDITION_KEY, /* its directory in the stage, which no other contents ever get */
    DRV_ADDITION_PRINT,
    DRV_ADDITION_REPLACES,
    DRV_ADDITION_MEMBERS, /* a list of the next */
};
enum { DRV_MEMBER_NAME = 1, DRV_MEMBER_SOURCE, DRV_MEMBER_SIZE }; /* a directory has only a name */

typedef struct {
    DrvSpool *changes;
    guint64 bytes;          /* of those */
    guint64 visible_steps;  /* but for adding partitions and committing */
    gboolean adds_visibly;  /* the rows of some new partition show as soon as it is added */
    gboolean skips_history; /* some ids' rows are only in a later base, so the ids must count all at once */

    /* Prints of the target's files: in its partitions, in directories that it does not know, and afterwards. */
    guint64 found, stray, next;
} DrvFilesPlan;

typedef struct {
    DrvHiveJob *job;
    const DrvHiveNames *names;
    char *hidden_name;
    DrvTableKind kind;

    DrvThrift *source;
    DrvHold *source_hold;
    DrvHiveSnapshot snapshot;
    DrvPartitions partitions[2];

    DrvThrift *target; /* under either name, or NULL */
    gboolean is_hidden;
    DrvThrift *wanted; /* what it is to be */
    DrvSite site;
    DrvHold *target_hold;
    DrvHiveSnapshot target_ids;
    DrvMigration marker;

    DrvFilesPlan plan;
    char *stage;
} DrvFilesRun;

static inline const char *drv_files_current_name(const DrvFilesRun *run)
{
    return run->is_hidden ? run->hidden_name : run->names->target;
}

/* The write id up to which the target's readers see everything. */
static inline gint64 drv_files_visible_id(const DrvFilesRun *run)
{
    const DrvIds *ids = &run->target_ids.writes;

    return ids->open ? g_array_index(ids->open, gint64, 0) - 1 : ids->high;
}

/* Compares the two sides, and changes nothing. */
gboolean drv_files_plan(DrvFilesRun *run, GError **error);

/* Visits the plan's changes in batches, as arrays of DrvThrift. */
typedef gboolean (*DrvChangesVisit)(DrvFilesRun *run, const GPtrArray *changes, GError **error);
gboolean drv_files_each_batch(DrvFilesRun *run, DrvChangesVisit visit, GError **error);
gboolean drv_files_is_one_batch(const DrvFilesRun *run);

/* Copies the additions to the stage, and checks that they are what was planned. */
gboolean drv_files_stage(DrvFilesRun *run, GError **error);
char *drv_files_staged_path(const DrvFilesRun *run, const DrvThrift *addition);

gboolean drv_files_publish(DrvFilesRun *run, GError **error);
guint64 drv_files_shape_print(const DrvThrift *table);
gboolean drv_files_refuse_own_writes(GError **error);
