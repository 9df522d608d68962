#include "hbase/restore/restore_source.h"

#include "hbase/subset.h"

DrvRestoreSource drv_restore_source_of(const DrvRestoreRows *restore, DrvKeyRange range, gboolean reads_cells)
{
    return (DrvRestoreSource){.restore = restore,
                              .chain = drv_chain_new(restore->chain, range, reads_cells, restore->job->spare.for_files),
                              .stored = drv_row_new(),
                              .stripped = drv_row_new(),
                              .families = drv_families_of(restore->schema)};
}

void drv_restore_source_clear(DrvRestoreSource *self)
{
    drv_chain_free(self->chain);
    drv_row_free(self->stored);
    drv_row_free(self->stripped);
    g_array_unref(self->families);
}

DrvRow *drv_restore_source_read_row(DrvRestoreSource *self, GError **error)
{
    const DrvRestoreRows *restore = self->restore;
    DrvCell cell;

    if (!drv_chain_read_row(self->chain, self->stored, error))
        return NULL;
    if (!restore->drops_ttl && !restore->families)
        return self->stored;
    drv_row_reset(self->stripped);
    for (guint64 i = 0; i < self->stored->cells; i++) {
        if (!drv_row_next(self->stored, &cell, error))
            return NULL;
        if (drv_subset_has_family(restore->families, cell.family) &&
            !drv_row_add(self->stripped, &cell, restore->drops_ttl ? DRV_TAGS_TTL : 0, error))
            return NULL;
    }
    return self->stripped;
}

gboolean drv_restore_source_has_expired(DrvRestoreSource *self, const DrvCell *cell, guint64 now)
{
    if (!drv_cell_has_expired(cell, drv_families_find(self->families, cell->family), now))
        return FALSE;
    self->cells_expired += cell->type == DRV_CELL_PUT;
    return TRUE;
}

gboolean drv_restore_each_row(const DrvRestoreRows *restore, const DrvWorkItem *item, gboolean counts,
                              DrvRestoreVisit visit, gpointer data, GError **error)
{
    g_auto(DrvRestoreSource) source = drv_restore_source_of(restore, item->range, TRUE);
    guint64 rows = 0, cells = 0;

    while (drv_chain_next(source.chain, &source.entry, error) && source.entry) {
        DrvRow *row = drv_restore_source_read_row(&source, error);
        if (!row || (row->cells > 0 && !visit(&source, row, data, error)))
            return FALSE;
        rows += counts && row->cells > 0 && !source.entry->is_deleted;
        cells += counts ? row->cells : 0;
        drv_hbase_job_advance(restore->job, row->bytes);
    }
    restore->job->rows += rows;
    restore->job->cells += cells;
    restore->job->cells_expired += source.cells_expired;
    drv_work_item_note_counts(item, rows, cells);
    return !*error;
}
