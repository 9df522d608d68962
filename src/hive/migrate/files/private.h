/* hive/migrate/files/private.h: what the stages of the files method share. */
#pragma once
#include "hive/migrate/files/files.h"
#include "hive/model/dates/check.h"
#include "hive/migrate/layout.h"
#include "hive/migrate/files/marker.h"
#include "hive/model/subtree.h"
#include "hive/model/target_dir.h"
#include "hive/client/transactions.h"

#define DRV_START_AFRESH "drop the table on the target to migrate it afresh, or use --as with another name"

/* The plan has a Thrift struct for each directory that changes, and one for each partition. Paths are relative to the
 * site or to that directory, and limits are as drv_limit_format() gives them. */
enum {
    DRV_CHANGE_PATH = 1,     /* of a partition, its name */
    DRV_CHANGE_SOURCE,       /* the location to copy from */
    DRV_CHANGE_ADDITIONS,    /* a list of the next */
    DRV_CHANGE_REMOVALS,     /* a list of names; "" is the directory itself */
    DRV_CHANGE_RESTRICTIONS, /* a list of members that are more open than their source */
    DRV_CHANGE_CREATE,       /* the directory is to be made; its value says whether a file is in the way */
    DRV_CHANGE_LIMIT,

    DRV_CHANGE_LOCATION,
    DRV_CHANGE_ADD,   /* the source's record of a partition to add, */
    DRV_CHANGE_ALTER, /* or to alter, */
    DRV_CHANGE_DROP,  /* or the values of one to drop */
};
enum {
    DRV_ADDITION_NAME = 1,
    DRV_ADDITION_KEY, /* its directory in the stage, which no other contents ever get */
    DRV_ADDITION_FINGERPRINT,
    DRV_ADDITION_REPLACES,
    DRV_ADDITION_MEMBERS, /* a list of the next */
};
enum { DRV_MEMBER_NAME = 1, DRV_MEMBER_SOURCE, DRV_MEMBER_SIZE, DRV_MEMBER_LIMIT }; /* a directory has no source */

typedef struct {
    guint64 visible_steps;  /* but for adding partitions and committing */
    gboolean adds_visibly;  /* the rows of some new partition show as soon as it is added */
    gboolean skips_history; /* some ids' rows are only in a later base, so the ids must count all at once */

    /* Prints of the target's files: in its partitions, in directories that it does not know, and afterwards. */
    guint64 found, stray, next;
} DrvPlanSums;

typedef struct {
    DrvSpool *directories, *partitions;
    guint64 partition_bytes;
    DrvPlanSums sums;
    guint64 found_partitions;      /* the print of the definitions of the target's */
    gboolean redefines_partitions; /* it drops one, or changes more than its statistics */
    DrvMutex mutex;
} DrvFilesPlan;

typedef struct {
    DrvHiveJob *job;
    DrvSharedDirs *shares;
    const DrvHiveNames *names;
    char *hidden_name;
    DrvTableKind kind;

    DrvThrift *source;
    DrvTxns *source_hold;
    DrvHiveSnapshot snapshot;
    DrvPartitions partitions[2];
    DrvLayout layout;      /* of a table that is not transactional */
    DrvAccessLimit *limit; /* of the source's directory */
    DrvDateCheck dates;

    DrvThrift *target; /* under either name, or NULL */
    gboolean is_hidden;
    DrvThrift *wanted; /* what it is to be */
    DrvTargetDir site;
    DrvTxns *target_hold;
    DrvHiveSnapshot target_ids;
    DrvMigrationMarker marker;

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
    const DrvValidIds *ids = &run->target_ids.writes;

    return ids->open ? g_array_index(ids->open, gint64, 0) - 1 : ids->high;
}

static inline gboolean drv_files_was_interrupted(const DrvFilesRun *run)
{
    return run->marker.id && !run->marker.is_settled;
}

/* Compares the two sides, and changes nothing. It calls one of the next two. */
gboolean drv_files_plan(DrvFilesRun *run, GError **error);
gboolean drv_files_plan_transactional(DrvFilesRun *run, GError **error);
gboolean drv_files_plan_tree(DrvFilesRun *run, GError **error);
void drv_files_plan_clear(DrvFilesPlan *plan);

/* The plan for one directory while it is worked out, by any thread. */
typedef struct {
    DrvFilesRun *run;
    DrvThrift *change;
    DrvPlanSums sums;
} DrvDirPlan;

gboolean drv_dir_plan_add(DrvDirPlan *self, const DrvSubtree *piece, gboolean replaces, GError **error);
void drv_dir_plan_remove(DrvDirPlan *self, const char *name);
void drv_dir_plan_create(DrvDirPlan *self, const DrvAccessLimit *limit, gboolean replaces_file);

/* Has `target`, at `name` in the directory, restricted if it exceeds the limit; or that of `source`. */
gboolean drv_dir_plan_restrict(DrvDirPlan *self, const char *name, const DrvEntry *target, const DrvAccessLimit *limit,
                               GError **error);
gboolean drv_dir_plan_restrict_as(DrvDirPlan *self, const char *name, const DrvEntry *target, const DrvEntry *source,
                                  GError **error);
gboolean drv_dir_plan_keep(DrvDirPlan *self, const char *source, GError **error);

/* Plans what a selected partition's record needs, to be at `location`. `*is_visible`: readers would see that change. */
gboolean drv_files_plan_partition(DrvFilesRun *run, const DrvPartitionPair *unit, const char *location,
                                  gboolean has_new_files, gboolean *is_visible, GError **error);
gboolean drv_files_keep_partition(DrvFilesRun *run, const DrvThrift *change, GError **error);

/* The print of the target's partitions is this, which is not 0 as an unknown one is, and the sum of theirs. */
#define DRV_NO_PARTITIONS 1
guint64 drv_files_partition_fingerprint(const DrvPartitionPair *unit);
guint64 drv_files_subtrees_print(const char *path, const GPtrArray *pieces);

/* Visits the changes of one of the plan's spools in batches, as arrays of DrvThrift. */
typedef gboolean (*DrvChangesVisit)(DrvFilesRun *run, const GPtrArray *changes, GError **error);
gboolean drv_files_each_batch(DrvFilesRun *run, DrvSpool *spool, DrvChangesVisit visit, GError **error);
gboolean drv_files_has_one_partition_batch(const DrvFilesRun *run);

/* Each refuses a target that is not as drover left it: before the plan, and once `wanted` is known. */
gboolean drv_files_guard_table(const DrvFilesRun *run, GError **error);
gboolean drv_files_guard_plan(const DrvFilesRun *run, GError **error);
gboolean drv_files_is_ours(const DrvFilesRun *run);
guint64 drv_files_identity(const DrvThrift *table);

/* Gives a marker of version 1 the prints of version 2, if the files are those that it describes. */
gboolean drv_files_upgrade_marker(DrvFilesRun *run, GError **error);

/* Copies the additions to the stage, and checks that they are what was planned. */
gboolean drv_files_stage(DrvFilesRun *run, GError **error);
char *drv_files_staged_path(const DrvFilesRun *run, const DrvThrift *addition);

gboolean drv_files_publish(DrvFilesRun *run, GError **error);
gboolean drv_files_refuse_own_writes(GError **error);
gboolean drv_files_refuse_altered(const char *what, GError **error);
