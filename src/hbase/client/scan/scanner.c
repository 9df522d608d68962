#include "hbase/client/scan/scanner.h"

#include "hbase/client/scan/region_scan.h"

struct DrvScanner {
    DrvHbaseTable *table;
    const DrvQuery *query;
    DrvSlice end;
    GByteArray *beyond_rows; /* of a query that names them */
    GByteArray *position;    /* every row before it has been given out */
    gboolean is_finished;
    DrvRow *row;

    GPtrArray *regions;
    DrvSlice scan_end; /* of what `scan` covers */
    DrvRegionScan *scan;
    DrvScanStep ahead; /* a step that was taken to find the end of a row, or DRV_SCAN_FAILED for none */
    DrvCell cell;
};

DrvScanner *drv_scanner_new(DrvHbaseTable *table, const DrvQuery *query, DrvKeyRange range)
{
    DrvScanner *self = DRV_NEW(DrvScanner, .table = table, .query = query, .beyond_rows = g_byte_array_new());

    if (query->rows) {
        drv_key_assign(self->beyond_rows, drv_slice_of_bytes(query->rows->pdata[query->rows->len - 1]));
        drv_key_step(self->beyond_rows);
        drv_key_range_narrow(
            &range, (DrvKeyRange){drv_slice_of_bytes(query->rows->pdata[0]), drv_slice_of_array(self->beyond_rows)});
    }
    self->end = range.end;
    self->position = g_byte_array_new();
    drv_key_assign(self->position, range.start);
    self->is_finished = !drv_key_is_before(range.start, range.end);
    self->row = drv_row_new();
    return self;
}

static void leave_region(DrvScanner *self)
{
    g_clear_pointer(&self->scan, drv_region_scan_free);
    g_clear_pointer(&self->regions, g_ptr_array_unref);
    self->ahead = DRV_SCAN_FAILED;
}

void drv_scanner_free(DrvScanner *self)
{
    leave_region(self);
    g_byte_array_unref(self->position);
    g_byte_array_unref(self->beyond_rows);
    drv_row_free(self->row);
    g_free(self);
}

static gboolean enter_region(DrvScanner *self, GError **error)
{
    DrvKeyRange part = {drv_slice_of_array(self->position), self->end};

    self->regions = drv_hbase_table_regions(self->table, FALSE, error);
    const DrvRegion *region = self->regions ? drv_regions_find(self->regions, part.start, error) : NULL;
    if (!region)
        return FALSE;
    drv_key_range_narrow(&part, drv_region_range(region));
    self->scan_end = part.end;
    self->scan = drv_region_scan_open(self->table->hbase, region->address, drv_slice_of_bytes(region->name),
                                      self->query, part, error);
    return self->scan != NULL;
}

/* A position that has become empty is beyond the last possible key. */
static void check_position(DrvScanner *self)
{
    self->is_finished = self->position->len == 0 || !drv_key_is_before(drv_slice_of_array(self->position), self->end);
}

static gboolean add_cell(DrvScanner *self, GError **error)
{
    DrvSlice key = self->cell.row;

    if (self->row->cells == 0 &&
        (drv_slice_compare(key, drv_slice_of_array(self->position)) < 0 || !drv_key_is_before(key, self->scan_end)))
        return drv_fail(error, DRV_ERROR_MALFORMED, "a region server sent a row out of order");
    return drv_row_add(self->row, &self->cell, DRV_TAGS_MOB, error);
}

/* Reads to the end of a row, or else of the region, which leaves the row empty. */
static gboolean read_row(DrvScanner *self, GError **error)
{
    drv_row_reset(self->row);
    if (!self->scan && !enter_region(self, error))
        return FALSE;
    for (;;) {
        DrvScanStep step = self->ahead ?: drv_region_scan_next(self->scan, &self->cell, error);
        self->ahead = DRV_SCAN_FAILED;
        if (step == DRV_SCAN_FAILED)
            return FALSE;
        if (self->row->cells > 0 &&
            (step == DRV_SCAN_END || !drv_slice_equal(self->cell.row, drv_row_key(self->row)))) {
            self->ahead = step;
            return TRUE;
        }
        if (step == DRV_SCAN_END)
            return TRUE;
        if (!add_cell(self, error))
            return FALSE;
        if (step == DRV_SCAN_LAST_CELL)
            return TRUE;
    }
}

static gboolean read_row_with_retries(DrvScanner *self, GError **error)
{
    DrvRetry retry = self->table->hbase->retry;
    g_autoptr(GError) local = NULL;

    while (!read_row(self, &local)) {
        drv_hbase_table_invalidate(self->table, self->regions);
        leave_region(self);
        if (!drv_hbase_again(&retry, &local)) {
            g_autofree char *key = drv_key_describe(drv_slice_of_array(self->position));
            g_prefix_error(&local, "cannot scan from row %s: ", key);
            return drv_propagate(error, &local);
        }
    }
    return TRUE;
}

gboolean drv_scanner_next(DrvScanner *self, DrvRow **row, GError **error)
{
    *row = NULL;
    while (!self->is_finished) {
        if (!read_row_with_retries(self, error))
            return FALSE;
        gboolean has_row = self->row->cells > 0;
        drv_key_assign(self->position, has_row ? drv_row_key(self->row) : self->scan_end);
        if (has_row)
            drv_key_step(self->position);
        check_position(self);
        if (has_row) {
            *row = self->row;
            /* Only between rows: a pause within one could outlast the lease each time that the row is read. */
            return !self->query->rate || drv_rate_take(self->query->rate, self->row->bytes, error);
        }
        leave_region(self);
    }
    return TRUE;
}
