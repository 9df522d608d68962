/* hive/migrate/files/private.h: what the parts of the files method share. */
#pragma once
#include "hive/client/transactions.h"
#include "hive/migrate/files/files.h"
#include "hive/migrate/files/marker.h"
#include "hive/migrate/files/switch/flatten.h"
#include "hive/migrate/files/switch/slots.h"
#include "hive/migrate/layout.h"
#include "hive/migrate/unit.h"
#include "hive/model/dates/check.h"
#include "hive/model/plan.h"
#include "hive/model/subtree.h"
#include "hive/model/target_dir.h"

#define DRV_START_AFRESH "drop the table on the target to migrate it afresh, or use --as with another name"

/* The ops of the plan, in the order in which they run; execute.c says why. A `path` is on the target's store. */
enum {
    DRV_OP_START_STAGING,
    DRV_OP_COPY,         /* `number` bytes, from `source` on `storage` to `path` in the stage */
    DRV_OP_STAGE_EMPTY,  /* a directory */
    DRV_OP_CHECK_STAGED, /* a subtree, for the fingerprint `number`; `value` has each member's name and limit */
    DRV_OP_CLEAR_SLOT,
    DRV_OP_FILL_SLOT,  /* as a copy, to `path` in the table's directory; the file at `limit` there may be the same */
    DRV_OP_CHECK_SLOT, /* for the record `limit`, and its source `source` for the fingerprint `number` */
    DRV_OP_END_STAGING,
    DRV_OP_LOCK,
    DRV_OP_BEGIN,
    DRV_OP_DEFINE, /* under its hidden name if `number` says so */
    DRV_OP_ALLOCATE,
    DRV_OP_RECORD_IDS,
    DRV_OP_ALTER_PARTITION, /* to the source's record `value`, at the location `source`, with the unit's record `limit`
                             */
    DRV_OP_RESTRICT,
    DRV_OP_ADOPT, /* it gets the mtime `number` */
    DRV_OP_CLEAR, /* what is in the way of the next two */
    DRV_OP_MKDIR,
    DRV_OP_MOVE,  /* from `source` */
    DRV_OP_PLACE, /* the same on an object store, as a copy to `path` in the table's directory */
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

    guint64 adopted, foreign; /* files that others have brought; and those that the plan would remove or replace */
    guint64 found_adopted;    /* the part of `found` and `stray` that is adopted */
} DrvPlanSums;

typedef struct {
    DrvTablePlan *steps;
    DrvPlanSums sums;
    guint64 found_partitions;      /* the fingerprint of the definitions of the target's */
    gboolean redefines_partitions; /* it drops one, or changes more than its statistics */
    guint64 statistics;            /* the fingerprint of the source's */
    guint64 retained;              /* partitions that the source has dropped, and that stay for want of --delete */
    char *location, *record;       /* of a table that is one unit, and is switched */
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
    guint64 directory; /* see drv_files_source_directory() */

    DrvThrift *target; /* under either name, or NULL */
    gboolean is_hidden;
    DrvThrift *wanted; /* what it is to be */
    DrvTargetDir dir;
    DrvTxns *target_txns;
    DrvHiveSnapshot target_ids;
    DrvMigrationMarker marker;
    gboolean is_first; /* the directory had no marker */

    DrvFilesPlan plan;
    char *stage;
    DrvSlots *slots;           /* of a table that is switched */
    DrvFlattening *flattening; /* of one that is flattened, until its files are copied */
} DrvFilesRun;

void drv_files_run_clear(DrvFilesRun *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvFilesRun, drv_files_run_clear)

static inline const char *drv_files_current_name(const DrvFilesRun *run)
{
    return drv_table_name(run->target) ?: run->names->target;
}

/* The target's last write id after this run. ANALYZE may have taken some there that the source has not reached. */
static inline gint64 drv_files_cut(const DrvFilesRun *run)
{
    return run->kind == DRV_TABLE_PLAIN ? 0 : MAX(run->snapshot.writes.high, run->target_ids.writes.high);
}

/* What is the same in a subtree and in its copy. An object store keeps no mtime. */
static inline guint64 drv_files_subtree_mark(const DrvFilesRun *run, const DrvSubtree *subtree)
{
    return run->dir.is_object_store ? subtree->outline : subtree->fingerprint;
}

/* Finds the target's table and its directory, takes the lock of that, and loads the marker. */
gboolean drv_files_open_target(DrvFilesRun *run, const DrvWarehouse *warehouse, GError **error);
DrvTxns *drv_files_open_txns(const DrvFilesRun *run, const DrvHiveSide *side, GError **error);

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

/* Compares the two sides, and changes nothing. One of the next three plans the steps for files and partitions. */
gboolean drv_files_plan(DrvFilesRun *run, GError **error);
gboolean drv_files_plan_transactional(DrvFilesRun *run, GError **error);
gboolean drv_files_plan_tree(DrvFilesRun *run, GError **error);

gboolean drv_files_plan_switch(DrvFilesRun *run, GError **error);

/* Each pair goes through this. FALSE if the run leaves it alone. */
gboolean drv_files_note_pair(DrvFilesRun *run, const DrvPartitionPair *pair);

/* Whether readers see all the steps of this op at once. */
gboolean drv_files_is_one_step(const DrvFilesRun *run, guint op);

/* What the plans for tables that are not transactional share. */
gboolean drv_files_check_uncopied(const DrvFilesRun *run, GError **error);
gboolean drv_files_expect_no_log(const DrvFilesRun *run, const char *hint, GError **error);
gboolean drv_files_fail_unsteady(GError **error);

/* For a unit that is to go: refuses one that is not as drover left it. For any thread. */
gboolean drv_files_retire_unit(DrvFilesRun *run, const DrvPartitionPair *pair, GError **error);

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

/* The path on the target's store of `name` in the directory; and a step that is printed as its URL. */
char *drv_dir_plan_path(const DrvDirPlan *self, const char *name);
void drv_dir_plan_add_step(const DrvDirPlan *self, DrvTableStep step, const char *name, const DrvAccessLimit *limit);

gboolean drv_dir_plan_add(DrvDirPlan *self, const DrvSubtree *subtree, gboolean replaces, GError **error);
void drv_dir_plan_remove(DrvDirPlan *self, const char *name);
void drv_dir_plan_create(DrvDirPlan *self, const DrvAccessLimit *limit, gboolean replaces_file);

/* Has `target`, at `name` in the directory, restricted if it exceeds the limit; or that of `source`. */
gboolean drv_dir_plan_restrict(DrvDirPlan *self, const char *name, const DrvEntry *target, const DrvAccessLimit *limit,
                               GError **error);
gboolean drv_dir_plan_restrict_as(DrvDirPlan *self, const char *name, const DrvEntry *target, const DrvEntry *source,
                                  GError **error);
void drv_dir_plan_finish(const DrvDirPlan *self);

/* Takes over what is at `name`, which equals `source`; and a whole subtree, if its copy does. */
gboolean drv_dir_plan_adopt(DrvDirPlan *self, const char *name, const DrvEntry *source, GError **error);
gboolean drv_dir_plan_adopt_subtree(DrvDirPlan *self, const DrvSubtree *subtree, const DrvSubtree *copy,
                                    gboolean *is_adopted, GError **error);

/* For --metadata-only. Either entry is NULL if that side lacks the file at `url`. */
gboolean drv_files_fail_unregistrable(const char *url, const DrvEntry *source, const DrvEntry *target, GError **error);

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
gboolean drv_files_expect_adoptable(const DrvFilesRun *run, GError **error);
gboolean drv_files_expect_no_own_ids(const DrvFilesRun *run, GError **error);
gboolean drv_files_is_as_left(const DrvFilesRun *run);
gboolean drv_files_is_ours(const DrvFilesRun *run);
guint64 drv_files_identity(const DrvThrift *table);

/* Gives a marker of version 1 the fingerprints of version 2, if the files are those that it describes. */
gboolean drv_files_upgrade_marker(DrvFilesRun *run, GError **error);

gboolean drv_files_refuse_own_writes(GError **error);
gboolean drv_files_refuse_altered(const char *what, GError **error);

/* The ops that transfer.c and adopt.c have. */
gboolean drv_files_start_staging(gpointer context, const DrvTableStep *step, GError **error);
gboolean drv_files_copy(gpointer context, const GPtrArray *steps, GError **error);
gboolean drv_files_stage_empty(gpointer context, const DrvTableStep *step, GError **error);
gboolean drv_files_check_staged(gpointer context, const DrvTableStep *step, GError **error);
gboolean drv_files_check_slot(gpointer context, const DrvTableStep *step, GError **error);
gboolean drv_files_end_staging(gpointer context, const DrvTableStep *step, GError **error);
gboolean drv_files_adopt(gpointer context, const DrvTableStep *step, GError **error);
