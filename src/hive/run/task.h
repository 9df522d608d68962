/* hive/run/task.h: the databases and tables of a run over many, and what becomes of each. */
#pragma once
#include "hive/model/warehouse.h"

typedef enum {
    DRV_TABLE_PENDING,
    DRV_TABLE_UNDER_WAY,
    DRV_TABLE_MOVED,
    DRV_TABLE_UNCHANGED,
    DRV_TABLE_FINISHED, /* by an earlier --finish */
    DRV_TABLE_REFUSED,
    DRV_TABLE_FAILED,
    DRV_TABLE_DROPPED,
    DRV_TABLE_KEPT, /* though the source has dropped it */
} DrvTableOutcome;

/* What a listing has shown of a table on one side. */
typedef struct {
    gboolean exists, is_view, is_partitioned, is_finished;
    char *origin; /* see drv_table_origin(); on the target, NULL unless drover has made it of this source's table */
} DrvTableBrief;

typedef struct DrvHiveDatabase DrvHiveDatabase;

/* A name that the source has, or that drover has migrated. Without names, it stands for the database itself. */
typedef struct DrvHiveTask {
    DrvHiveDatabase *database;
    DrvHiveNames names; /* owned, but for the former one */
    char *label;        /* DB.TABLE on the source */
    DrvTableBrief source, copy;
    GStrv reads;                   /* of a view: each DB.TABLE that its query may name */
    struct DrvHiveTask *successor; /* the name that the source has given the table which `copy` is of; or NULL */

    DrvTableOutcome outcome;
    char *reason;
    gboolean has_foreign_keys;
} DrvHiveTask;

struct DrvHiveDatabase {
    DrvHiveJob job; /* the run's, with this database's names and file systems; it owns just those */
    DrvHiveTask *itself;
    gboolean is_whole;     /* so its properties, functions and grants go too */
    gboolean has_excluded; /* tables */
    gboolean is_on_source, is_on_target, is_finished;
    GStrv source_names; /* of all its tables */
    GError *error;      /* why it could not be listed */
    GHashTable *tasks;  /* by the name on the source; it owns them */

    DrvMutex mutex; /* until the warehouse is loaded */
    DrvWarehouse warehouse;
};

static inline gboolean drv_task_has_succeeded(const DrvHiveTask *task)
{
    return task->outcome == DRV_TABLE_MOVED || task->outcome == DRV_TABLE_UNCHANGED;
}
