/* hive/model/warehouse.h: the target's database, and where its metastore allows tables to lie. */
#pragma once
#include "hive/job.h"

typedef struct {
    DrvThrift *database;      /* NULL while it does not exist */
    char *managed, *external; /* the directories for its tables */
    gboolean translates;      /* its metastore has the transformer of Hive 4 and HDP */
    gboolean needs_external;  /* it takes no managed table that is not transactional */
    gboolean is_new;          /* this run has created it */
} DrvWarehouse;

/* Where the database does not exist, the directories are those that it will get. */
gboolean drv_warehouse_load(DrvWarehouse *self, DrvHiveSide *side, GError **error);
void drv_warehouse_clear(DrvWarehouse *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvWarehouse, drv_warehouse_clear)

/* Loads the target's, and creates it after the source's if it is missing. Refuses a replica that REPL maintains. */
gboolean drv_warehouse_prepare(DrvWarehouse *self, DrvHiveJob *job, GError **error);

/* The default location of such a table. */
char *drv_warehouse_locate(const DrvWarehouse *self, const DrvThrift *table, const char *name);

/* Sets the side's `service_user`, if its warehouse shows that. Loading does so. */
gboolean drv_warehouse_find_user(DrvHiveSide *side, const char *sample, GError **error);

/* The source's table as the target is to have it under `name`, at its default location. */
DrvThrift *drv_warehouse_place(const DrvWarehouse *self, const DrvThrift *table, const char *database,
                               const char *name);

/* Fails if the database takes no such table. */
gboolean drv_warehouse_expect_allowed(const DrvWarehouse *self, const DrvThrift *table, GError **error);
