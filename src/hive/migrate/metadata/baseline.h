/* hive/migrate/metadata/baseline.h: what drover last copied of a table's constraints and grants, or of a database's
 * properties, functions and grants. It tells a change on the source, which is brought, from one on the target, which is
 * never undone. */
#pragma once
#include "hive/model/warehouse.h"

typedef struct {
    DrvHiveJob *job;
    char *location; /* whose state folder has it */
    char *object;   /* which table it is about, since one made anew starts afresh */
    json_t *items;  /* from the hash of each key to that of its value */
    gboolean is_changed;
} DrvBaseline;

/* Of the target's `table`, or of its database if that is NULL. */
gboolean drv_baseline_load(DrvBaseline *self, DrvHiveJob *job, const DrvWarehouse *warehouse, const DrvThrift *table,
                           GError **error);
gboolean drv_baseline_save(DrvBaseline *self, GError **error);
void drv_baseline_clear(DrvBaseline *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvBaseline, drv_baseline_clear)

typedef enum {
    DRV_ITEM_EQUAL,
    DRV_ITEM_BEHIND,  /* the source has added, changed or removed it */
    DRV_ITEM_OWN,     /* only the target has ever had it */
    DRV_ITEM_DROPPED, /* it was copied, and then removed on the target */
    DRV_ITEM_ALTERED, /* the target has a value that drover has not given it */
} DrvItemState;

/* A value is NULL where that side lacks the item. What is equal is noted. */
DrvItemState drv_baseline_classify(DrvBaseline *self, const char *key, const char *source, const char *target);
void drv_baseline_note(DrvBaseline *self, const char *key, const char *value);
