/* hbase/client/cell.h: cells, and the blocks in which they travel: (length, KeyValue with tags) repeated. */
#pragma once
#include "hbase/client/key.h"

typedef enum {
    DRV_CELL_PUT = 4,
    DRV_CELL_DELETE_VERSION = 8,
    DRV_CELL_DELETE_FAMILY_VERSION = 10,
    DRV_CELL_DELETE_COLUMN = 12,
    DRV_CELL_DELETE_FAMILY = 14,
} DrvCellType;

typedef struct {
    DrvSlice row, family, qualifier, value, tags;
    guint64 timestamp, type;
} DrvCell;

/* Sets of tag types, a bit for each. */
#define DRV_TAGS_MOB (1U << 5 | 1U << 6) /* these point into one table's files, and must reach no other */
#define DRV_TAGS_TTL (1U << 8)

/* Whether HBase could hold it. The functions below take no other cell. */
gboolean drv_cell_is_valid(const DrvCell *self);

/* Moves past the first cell of `*block`, into which `self` then points. FALSE if there is no valid one. */
gboolean drv_cell_take(DrvCell *self, DrvSlice *block);

/* Appends the cell to a block, less the tags in `dropped`. */
void drv_cell_append(const DrvCell *self, guint dropped, GByteArray *block);

/* The cell's own time to live in milliseconds, or G_MAXUINT64. */
guint64 drv_cell_ttl(const DrvCell *self);
gboolean drv_cell_equal(const DrvCell *a, const DrvCell *b);

/* HBase's order: by row, family and qualifier, then the newest first, and a marker before the put that it hides. */
int drv_cell_compare(const DrvCell *a, const DrvCell *b);

static inline gboolean drv_cell_is_family_marker(const DrvCell *self)
{
    return self->type == DRV_CELL_DELETE_FAMILY || self->type == DRV_CELL_DELETE_FAMILY_VERSION;
}
