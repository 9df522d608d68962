/* hive/model/warehouse.h: the target's database, and where its metastore allows tables to lie. */
#pragma once
#include "hive/job.h"

typedef struct {
    DrvThrift *database;      /* NULL while it does not exist */
    char *managed, *external; /* the directories for its tables; in Glue, NULL if the database has no location */
    char *root;               /* of all managed tables, where the database has no directory of its own for them */
    const char *service_user; /* as the side's */
    gboolean is_loaded;
    gboolean translates;     /* its metastore has the transformer of Hive 4 and HDP */
    gboolean needs_external; /* it takes no managed table that is not transactional */
    gboolean is_new;         /* this run has created it */
} DrvWarehouse;

/* Where the database does not exist, the directories are those that it will get. */
gboolean drv_warehouse_load(DrvWarehouse *self, DrvHiveSide *side, GError **error);
void drv_warehouse_clear(DrvWarehouse *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvWarehouse, drv_warehouse_clear)

/* The target's, where a missing database will get the directories that --map gives it. */
gboolean drv_warehouse_load_target(DrvWarehouse *self, DrvHiveJob *job, GError **error);

/* Loads the target's, and creates it after the source's if it is missing. Refuses a replica that REPL maintains. */
gboolean drv_warehouse_prepare(DrvWarehouse *self, DrvHiveJob *job, GError **error);

/* The default location of such a table, or NULL if there is none. */
char *drv_warehouse_locate(const DrvWarehouse *self, const DrvThrift *table, const char *name);

/* Where the source's table goes if the target lacks it: where --map sends it, or else to that default. */
char *drv_warehouse_choose(const DrvWarehouse *self, DrvHiveJob *job, const DrvThrift *table, const char *name,
                           GError **error);

/* Sets the side's `service_user`, if its warehouse shows that. Loading does so. */
gboolean drv_warehouse_find_user(DrvHiveSide *side, const char *sample, GError **error);

/* The source's table as the target is to have it under `name`, at its default location. */
DrvThrift *drv_warehouse_place(const DrvWarehouse *self, const DrvThrift *table, const char *database,
                               const char *name);

/* Fails if the database takes no such table. */
gboolean drv_warehouse_expect_allowed(const DrvWarehouse *self, const DrvThrift *table, GError **error);

/* For a database in Glue that has no directory for its tables and for drover's state. Yields FALSE. */
gboolean drv_warehouse_refuse_placeless(const DrvHiveJob *job, GError **error);

/* Whether a property of a database is one to copy. */
gboolean drv_database_parameter_travels(const char *key);

/* As the metastore spells a table's directory. */
char *drv_warehouse_directory_name(const char *table);
