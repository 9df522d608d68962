/* hive/run/scope.h: the tables that a selection comes to: the source's, and the copies that drover has made of them,
 * also where the source has dropped a table since. */
#pragma once
#include "hive/run/workers.h"

typedef struct {
    DrvHiveJob *job;
    DrvHiveWorkers *workers;
    GPtrArray *databases;  /* of DrvHiveDatabase, in order */
    GPtrArray *tables;     /* of DrvHiveTask, in order */
    gboolean is_one_table; /* was named, so its failure is the run's */
    _Atomic guint64 deletes_left;
} DrvHiveScope;

/* Probes the sides, and lists them. The job need have no target. A name or pattern that matches nothing, and a database
 * that cannot be listed, is reported as an error; if that leaves nothing to do, it is the run's. */
gboolean drv_hive_scope_load(DrvHiveScope *self, DrvHiveJob *job, GError **error);
void drv_hive_scope_clear(DrvHiveScope *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvHiveScope, drv_hive_scope_clear)

/* The task of that DB.TABLE on the source, or NULL. */
DrvHiveTask *drv_hive_scope_find(const DrvHiveScope *self, const char *label);

/* A task for a table that was not selected. It is not among `tables`. While no other is under way. */
DrvHiveTask *drv_hive_database_add(DrvHiveDatabase *self, const char *source, const char *target);

/* Those of the tables, or of the tasks that stand for the databases, that pass. They are borrowed. */
typedef gboolean (*DrvTaskFilter)(const DrvHiveTask *task);
GPtrArray *drv_hive_scope_tables(const DrvHiveScope *self, DrvTaskFilter filter);
GPtrArray *drv_hive_scope_databases(const DrvHiveScope *self, DrvTaskFilter filter);

/* The target's warehouse for a task that only reads, which is loaded once. For any thread. */
const DrvWarehouse *drv_hive_database_warehouse(DrvHiveDatabase *self, DrvHiveJob *job, GError **error);
