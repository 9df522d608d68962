/* hive/migrate/sql/staging.h: a directory on each side, through which the methods that use SQL pass their files. */
#pragma once
#include "hive/model/plan.h"
#include "hive/model/target_dir.h"

typedef struct {
    DrvHiveJob *job;
    DrvLocation places[2]; /* by DRV_SOURCE and DRV_TARGET; the stores are borrowed */
    DrvOwnership *owners[2];
    gboolean is_source_only; /* set before it is opened */
} DrvStaging;

/* The directories lie on the stores of `model`, a directory of the source's, and of the target directory, and are
 * encrypted where those are. Only Hive and drover may enter them. Their names are the target directory's alone. Nothing
 * is created yet. */
gboolean drv_staging_open(DrvStaging *self, DrvHiveJob *job, const char *model, const DrvTargetDir *dir,
                          GError **error);
void drv_staging_clear(DrvStaging *self);

char *drv_staging_url(const DrvStaging *self, int side);

void drv_staging_plan_copy(const DrvStaging *self, DrvTablePlan *plan, guint op);

/* For a plan's steps. Making a directory also makes `relative` in it. */
gboolean drv_staging_make(DrvStaging *self, int side, const char *relative, GError **error);
gboolean drv_staging_copy(DrvStaging *self, GError **error);
gboolean drv_staging_remove(DrvStaging *self, int side, GError **error);
