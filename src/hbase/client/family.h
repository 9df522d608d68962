/* hbase/client/family.h: the settings of a table's families that decide which cells a scan shows. */
#pragma once
#include "hbase/client/cell.h"
#include "hbase/client/schema.h"

#define DRV_CLOCK_SKEW_MS 30000 /* HBase lets its servers' clocks differ by this much */
#define DRV_NO_TTL G_MAXUINT64

typedef struct {
    GBytes *name;
    guint64 ttl; /* in milliseconds */
    guint versions;
    gboolean keeps_deleted_cells, is_mob;
} DrvFamily;

/* An array of DrvFamily, in the schema's order. */
GArray *drv_families_of(json_t *schema);

/* NULL if there is none of that name. */
const DrvFamily *drv_families_find(const GArray *families, DrvSlice name);
gboolean drv_schema_has_mob(json_t *schema);

/* By its own TTL, or by that of its family, which may be NULL. */
gboolean drv_cell_has_expired(const DrvCell *cell, const DrvFamily *family, guint64 now);
