/* snapshot/plan.h: from a snapshot diff to the steps that replay it. It asks no store, and its memory is bounded. */
#pragma once
#include "base/record.h"
#include "storage/cluster.h"

typedef struct DrvDiffPlan DrvDiffPlan; /* one thread at a time */

/* In the order in which they come. */
typedef enum {
    DRV_STEP_PARK,   /* move `before` aside. These come children first, and so do the next. */
    DRV_STEP_REMOVE, /* the same, for good; `after` is where it would have ended up */
    DRV_STEP_PLACE,  /* give what was parked under this number the name `after`. These come parents first. */
    DRV_STEP_CREATE, /* copy `after`, and all under it that no PLACE brought */
    DRV_STEP_UPDATE, /* copy the file `after`, or a directory's attributes */
} DrvStepKind;

/* Paths are relative to the scope: `before` in the tree that the steps start from, `after` in the one they leave. */
typedef struct {
    DrvStepKind kind;
    guint64 number;
    const char *before, *after;
} DrvStep;
extern const DrvField drv_step_fields[];

/* `scope` is the directory to replay, relative to the diff's root. With `undoes`, the steps lead from the later tree
 * to the earlier; the diff is the forward one either way. */
DrvDiffPlan *drv_diff_plan_new(const char *scope, gboolean undoes);
void drv_diff_plan_free(DrvDiffPlan *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvDiffPlan, drv_diff_plan_free)

/* A DrvChangeVisit. Changes may come in any order, and more than once. */
gboolean drv_diff_plan_add(const DrvChange *change, gpointer plan, GError **error);

/* The name that the diff gives to a path of the earlier tree. Both are relative to the diff's root. */
char *drv_diff_plan_later_name(DrvDiffPlan *self, const char *path, GError **error);

/* The other way round, for any thread. NULL without an error where the diff has that file as modified or as new. */
char *drv_diff_plan_name_if_unlisted(DrvDiffPlan *self, const char *later, GError **error);

/* Whether the scope itself was moved or replaced. The diff then says too little, and the steps are of no use. */
gboolean drv_diff_plan_is_void(const DrvDiffPlan *self);

typedef gboolean (*DrvStepVisit)(const DrvStep *step, gpointer data, GError **error);
gboolean drv_diff_plan_each(DrvDiffPlan *self, DrvStepVisit visit, gpointer data, GError **error);

/* The new name of a path, by the deepest rename of it or above it. `renames` has new paths as texts under old ones. */
char *drv_renames_apply(DrvSpool *renames, const char *path, GError **error);
