/* hbase/client/row.h: the cells of one row, however many: what is beyond a few MiB waits in a scratch file. */
#pragma once
#include "hbase/client/cell.h"

#define DRV_ROW_DIGEST 16 /* bytes */

typedef struct {
    GByteArray *key;
    guint64 cells, bytes;
    guint64 newest;               /* the latest timestamp */
    gboolean has_empty_qualifier; /* in a put */
    gboolean has_markers;

    GByteArray *tail;   /* the cells that came last */
    int fd;             /* the blocks before them */
    GArray *blocks;     /* the length of each, as guint */
    GByteArray *loaded; /* one of them */
    guint next_block;
    guint64 next_offset;
    DrvSlice unread;
} DrvRow;

DrvRow *drv_row_new(void);
void drv_row_free(DrvRow *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvRow, drv_row_free)

/* Empties the row. The next cell gives it its key. */
void drv_row_reset(DrvRow *self);
gboolean drv_row_add(DrvRow *self, const DrvCell *cell, guint dropped_tags, GError **error);

/* After a rewind, each of `cells` calls gives one cell, which is valid until the next. */
void drv_row_rewind(DrvRow *self);
gboolean drv_row_next(DrvRow *self, DrvCell *cell, GError **error);

/* The start of the SHA-256 of the row as one cell block. It leaves the row rewound. */
gboolean drv_row_digest(DrvRow *self, guint8 digest[DRV_ROW_DIGEST], GError **error);

static inline DrvSlice drv_row_key(const DrvRow *self)
{
    return drv_slice_of_array(self->key);
}

/* A pass over a row that looks at each cell before it moves on. */
typedef struct {
    DrvRow *row;
    guint64 left;
    gboolean has_cell;
    DrvCell cell;
} DrvRowCursor;

/* At the first cell. A NULL row has none. */
gboolean drv_row_cursor_begin(DrvRowCursor *self, DrvRow *row, GError **error);
gboolean drv_row_cursor_advance(DrvRowCursor *self, GError **error);
