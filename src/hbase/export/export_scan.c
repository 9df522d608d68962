#include "hbase/export/export_scan.h"

#include "hbase/client/scan/key_batch.h"

typedef struct {
    DrvHbaseTable *table;
    const DrvQuery *wanted;
    DrvQuery sent;
    DrvKeyRange range;
    DrvRowVisit visit;
    gpointer data;
    DrvRow *selected; /* NULL if the server selects */
    GByteArray *family, *qualifier;
} Scan;

/* As the server would: markers are no versions, and a column ends at its first surplus put. A family's markers stay
 * even then, since they hide cells of other columns. */
static gboolean select_cells(Scan *self, DrvRow *row, GError **error)
{
    guint64 puts = 0;
    DrvCell cell;

    drv_row_reset(self->selected);
    for (guint64 i = 0; i < row->cells; i++) {
        if (!drv_row_next(row, &cell, error))
            return FALSE;
        gboolean is_new_family = drv_key_update(self->family, cell.family);
        if (drv_key_update(self->qualifier, cell.qualifier) || is_new_family)
            puts = 0;
        puts += cell.type == DRV_CELL_PUT;
        gboolean is_surplus = puts > self->wanted->versions && !drv_cell_is_family_marker(&cell);
        if (cell.timestamp >= self->wanted->from && !is_surplus && !drv_row_add(self->selected, &cell, 0, error))
            return FALSE;
    }
    return TRUE;
}

/* NULL `keys` are all. */
static gboolean scan_rows(const GPtrArray *keys, gpointer data, GError **error)
{
    Scan *self = data;
    DrvQuery query = self->sent;

    query.rows = keys;
    g_autoptr(DrvScanner) scanner = drv_scanner_new(self->table, &query, self->range);
    for (DrvRow *row = NULL; drv_scanner_next(scanner, &row, error);) {
        if (!row)
            return TRUE;
        if (self->selected && !select_cells(self, row, error))
            break;
        row = self->selected ?: row;
        if (row->cells > 0 && !self->visit(row, self->data, error))
            break;
    }
    return FALSE;
}

gboolean drv_export_scan(DrvHbaseTable *table, const DrvQuery *query, DrvKeyRange range, DrvRowVisit visit,
                         gpointer data, GError **error)
{
    Scan self = {.table = table, .wanted = query, .sent = *query, .range = range, .visit = visit, .data = data};

    if (!query->is_raw || (query->from == 0 && query->versions == DRV_ALL_VERSIONS))
        return scan_rows(NULL, &self, error);
    g_autoptr(DrvRow) selected = drv_row_new();
    g_autoptr(GByteArray) family = g_byte_array_new(), qualifier = g_byte_array_new();
    self.selected = selected;
    self.family = family;
    self.qualifier = qualifier;
    self.sent.from = 0;
    self.sent.versions = DRV_ALL_VERSIONS;
    if (query->from == 0)
        return scan_rows(NULL, &self, error);
    return drv_scan_recent_keys(table, &self.sent, range, query->from, scan_rows, &self, error);
}
