/* hive/model/plan.h: what is to be done to one table, as a list of steps of any length, and its executor. A dry run
 * prints the same steps that a real run takes. */
#pragma once
#include "hive/job.h"

typedef struct DrvTablePlan DrvTablePlan;

/* Steps run in order of `op`, then of `depth`, then of their text. Each op says what its steps' other fields mean. */
typedef struct {
    guint op, depth;
    const char *path, *source, *limit;
    DrvStorage *storage;
    guint64 number;
    const DrvThrift *value;
    const char *text; /* set by the plan */
} DrvTableStep;

typedef struct {
    const char *event; /* the name under which its steps are printed; NULL if they are not */
    gboolean (*run)(gpointer context, const DrvTableStep *step, GError **error);
    gboolean (*run_batch)(gpointer context, const GPtrArray *steps,
                          GError **error); /* in place of `run`; they have one `storage` */
    gboolean sends_partitions;             /* a batch is no more than one call can take */
    gboolean is_parallel;                  /* steps of one depth may run at once */
    gboolean runs_in_dry_run;              /* it changes nothing then, and prints what it finds to do */
} DrvTableOp;

/* `partition_batch` is as drv_partitions_batch() gives it. */
DrvTablePlan *drv_table_plan_new(DrvHiveJob *job, const DrvTableOp *ops, guint count, guint partition_batch);
void drv_table_plan_free(DrvTablePlan *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvTablePlan, drv_table_plan_free)

/* Copies the step, with that text; `format` may be NULL. A failure is kept for the run. For any thread. */
void drv_table_plan_add(DrvTablePlan *self, DrvTableStep step, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The number of steps of the ops from `first` to `last`. */
guint64 drv_table_plan_count(const DrvTablePlan *self, guint first, guint last);
gboolean drv_table_plan_is_one_batch(const DrvTablePlan *self, guint op);

gboolean drv_table_plan_run(DrvTablePlan *self, gpointer context, GError **error);
