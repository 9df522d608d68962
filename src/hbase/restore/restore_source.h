/* hbase/restore/restore_source.h: the rows of a restore point in one range of keys, as they are to be restored. */
#pragma once
#include "hbase/repository/chain.h"
#include "hbase/work.h"

typedef struct {
    DrvHbaseJob *job;
    const GPtrArray *chain;    /* its last backup is the restore point */
    gboolean drops_ttl;        /* the cells' own */
    json_t *schema;            /* whose TTLs count */
    const GPtrArray *families; /* of GBytes: the only ones that are restored; NULL: all */
} DrvRestoreRows;

typedef struct {
    const DrvRestoreRows *restore;
    DrvChain *chain;
    const DrvIndexEntry *entry;
    DrvRow *stored, *stripped;
    GArray *families;
    guint64 cells_expired;
} DrvRestoreSource;

DrvRestoreSource drv_restore_source_of(const DrvRestoreRows *restore, DrvKeyRange range, gboolean reads_cells);
void drv_restore_source_clear(DrvRestoreSource *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvRestoreSource, drv_restore_source_clear)

/* The row of the current entry, rewound. It has no cells if all are of other families. */
DrvRow *drv_restore_source_read_row(DrvRestoreSource *self, GError **error);

/* Counts a put that has. */
gboolean drv_restore_source_has_expired(DrvRestoreSource *self, const DrvCell *cell, guint64 now);

/* Visits the rows of the item's range that have cells. With `counts`, they are added to the job's and the item's. */
typedef gboolean (*DrvRestoreVisit)(DrvRestoreSource *source, DrvRow *row, gpointer data, GError **error);
gboolean drv_restore_each_row(const DrvRestoreRows *restore, const DrvWorkItem *item, gboolean counts,
                              DrvRestoreVisit visit, gpointer data, GError **error);
