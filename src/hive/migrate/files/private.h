/* hive/migrate/files/private.h: what the parts of the files method share. */
#pragma once
#include "hive/client/transactions.h"
#include "hive/migrate/files/files.h"
#include "hive/migrate/files/marker.h"
#include "hive/migrate/layout.h"
#include "hive/model/dates/check.h"
#include "hive/model/plan.h"
#include "hive/model/subtree.h"
#include "hive/model/target_dir.h"

#define DRV_START_AFRESH "drop the table on the target to migrate it afresh, or use --as with another name"

/* The ops of the plan, in the order in which they run; execute.c says why. A `path` is on the target's store. */
enum {
    DRV_OP_START_STAGING,
    DRV_OP_COPY,         /* from `source` on `storage` to `path` in the stage */
    DRV_OP_STAGE_EMPTY,  /* a directory */
    DRV_OP_CHECK_STAGED, /* a subtree, for the fingerprint `number`; `value` has each member's name and limit */
    DRV_OP_END_STAGING,
    DRV_OP_LOCK,
    DRV_OP_BEGIN,
    DRV_OP_DEFINE, /* under its hidden name if `number` says so */
    DRV_OP_ALLOCATE,
    DRV_OP_RECORD_IDS,
    DRV_OP_ALTER_PARTITION, /* to the source's record `value`, at the location `source` */
    DRV_OP_RESTRICT,
    DRV_OP_CLEAR, /* what is in the way of the next two */
    DRV_OP_MKDIR,
    DRV_OP_MOVE, /* from `source` */
    DRV_OP_ADD_PARTITION,
    DRV_OP_COMMIT,
    DRV_OP_REMOVE,
    DRV_OP_DROP_PARTITION, /* with the values `value` */
    DRV_OP_CONSTRAINTS,
    DRV_OP_REVEAL,
    DRV_OP_SETTLE, /* `number` is the fingerprint of the partitions, if no step changes them */
    DRV_FILES_OPS,
};
extern const DrvTableOp drv_files_ops[DRV_FILES_OPS];

typedef struct {
    guint64 visible_steps;  /* but for adding partitions and committing */
    gboolean adds_visibly;  /* the rows of some new partition show as soon as it is added */
    gboolean skips_history; /* some ids' rows are only in a later base, so the ids must count all at once */

    /* Fingerprints of the target's files: in its partitions, in directories that it does not know, and afterwards. */
    guint64 found, stray, next;
    guint64 bytes; /* to copy */
} DrvPlanSums;

typedef struct {
    DrvTablePlan *steps;
    DrvPlanSums sums;
    guint64 found_partitions;      /* the fingerprint of the definitions of the target's */
    gboolean redefines_partitions; /* it drops one, or changes more than its statistics */
    DrvMutex mutex;
} DrvFilesPlan;

typedef struct {
    DrvHiveJob *job;
    DrvSharedDirs *shared_dirs;
    const DrvHiveNames *names;
    char *hidden_name;
    DrvTableKind kind;

    DrvThrift *source;
    DrvTxns *source_txns;
    DrvHiveSnapshot snapshot;
    DrvPartitions partitions[2];
    DrvLayout layout;      /* of a table that is not transactional */
    DrvAccessLimit *limit; /* of the source's directory */
    DrvDateCheck dates;

    DrvThrift *target; /* under either name, or NULL */
    gboolean is_hidden;
    DrvThrift *wanted; /* what it is to be */
    DrvTargetDir dir;
    DrvTxns *target_txns;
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

/* Compares the two sides, and changes nothing. One of the next two plans the steps for files and partitions. */
gboolean drv_files_plan(DrvFilesRun *run, GError **error);
gboolean drv_files_plan_transactional(DrvFilesRun *run, GError **error);
gboolean drv_files_plan_tree(DrvFilesRun *run, GError **error);

/* Adds the steps for the table itself, once `wanted` is known. */
void drv_files_plan_table(DrvFilesRun *run);
guint64 drv_files_count_partition_steps(const DrvFilesRun *run);

/* The plan for one directory while it is worked out, by any thread. */
typedef struct {
    DrvFilesRun *run;
    const char *path; /* in the target directory */
    gboolean adds, removes;
    DrvPlanSums sums;
} DrvDirPlan;

gboolean drv_dir_plan_add(DrvDirPlan *self, const DrvSubtree *subtree, gboolean replaces, GError **error);
void drv_dir_plan_remove(DrvDirPlan *self, const char *name);
void drv_dir_plan_create(DrvDirPlan *self, const DrvAccessLimit *limit, gboolean replaces_file);

/* Has `target`, at `name` in the directory, restricted if it exceeds the limit; or that of `source`. */
gboolean drv_dir_plan_restrict(DrvDirPlan *self, const char *name, const DrvEntry *target, const DrvAccessLimit *limit,
                               GError **error);
gboolean drv_dir_plan_restrict_as(DrvDirPlan *self, const char *name, const DrvEntry *target, const DrvEntry *source,
                                  GError **error);
void drv_dir_plan_finish(const DrvDirPlan *self);

/* Plans what a selected partition's record needs, to be at `location`. TRUE if readers would see that change. */
gboolean drv_files_plan_partition(DrvFilesRun *run, const DrvPartitionPair *pair, const char *location,
                                  gboolean has_new_files);

/* The fingerprint of the target's partitions is this, which is not 0 as an unknown one is, and the sum of theirs. */
#define DRV_NO_PARTITIONS 1
guint64 drv_files_partition_fingerprint(const DrvPartitionPair *pair);
guint64 drv_files_subtrees_fingerprint(const char *path, const GPtrArray *subtrees);

/* Each refuses a target that is not as drover left it: before the plan, and once `wanted` is known. */
gboolean drv_files_guard_table(const DrvFilesRun *run, GError **error);
gboolean drv_files_guard_plan(const DrvFilesRun *run, GError **error);
gboolean drv_files_is_ours(const DrvFilesRun *run);
guint64 drv_files_identity(const DrvThrift *table);

/* Gives a marker of version 1 the fingerprints of version 2, if the files are those that it describes. */
gboolean drv_files_upgrade_marker(DrvFilesRun *run, GError **error);

gboolean drv_files_refuse_own_writes(GError **error);
gboolean drv_files_refuse_altered(const char *what, GError **error);
