/* hive/migrate/method.h: the one place where it is decided how a table moves, for migrate and for assess. */
#pragma once
#include "hive/job.h"

typedef enum {
    DRV_MOVE_VIEW,
    DRV_MOVE_FILES,
    DRV_MOVE_FLATTEN,
    DRV_MOVE_EXPORT,
    DRV_MOVE_STAGE,
    DRV_MOVE_FORMAT, /* Iceberg, Delta or Hudi */
    DRV_MOVE_REPL,   /* Hive moves it with its database, and drover checks the result */
} DrvMove;

/* `table` is as drv_source_table() gives it. Refuses one that the job's options cannot move. The job need have no
 * target. */
gboolean drv_move_choose(const DrvHiveJob *job, const DrvThrift *table, DrvMove *move, GError **error);
const char *drv_move_name(DrvMove move);
