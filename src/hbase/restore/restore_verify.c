#include "hbase/restore/restore_verify.h"

#include "backup/calendar.h"
#include "hbase/backup/history.h"

static gboolean refuse_row(DrvSlice key, const char *problem, GError **error)
{
    g_autofree char *row = drv_key_describe(key);

    drv_error_set(error, DRV_ERROR_CHANGED, "the restored table differs from the backup: row %s %s", row, problem);
    return drv_hint(error, "check that nothing else writes to the table, and that its families keep enough VERSIONS");
}

/* A compaction may drop a marker that is older than every put of its family. Any other must be there, or a put that it
 * should hide may be visible. */
typedef struct {
    const DrvFamily *family;
    gint64 oldest_put, newest_lost_marker;
} MarkerCheck;

/* Takes each of the row's puts that is shown, and each marker that is not. */
static gboolean is_marker_missed(MarkerCheck *self, const DrvFamily *family, const DrvCell *cell)
{
    if (family != self->family)
        *self = (MarkerCheck){family, G_MAXINT64, -1};
    if (cell->type == DRV_CELL_PUT)
        self->oldest_put = MIN(self->oldest_put, (gint64)cell->timestamp);
    else
        self->newest_lost_marker = MAX(self->newest_lost_marker, (gint64)cell->timestamp);
    return self->newest_lost_marker >= self->oldest_put;
}

/* `shown` is NULL if the table has no such row. */
static gboolean compare_cells(DrvRestoreSource *self, DrvRow *shown, GError **error)
{
    DrvRow *wanted = drv_restore_source_read_row(self, error);
    guint64 now = drv_now_ms() + DRV_CLOCK_SKEW_MS, unmatched = shown ? shown->cells : 0;
    MarkerCheck markers = {NULL, G_MAXINT64, -1};
    DrvCell cell, next_shown;

    if (!wanted || (unmatched > 0 && !drv_row_next(shown, &next_shown, error)))
        return FALSE;
    for (guint64 i = 0; i < wanted->cells; i++) {
        if (!drv_row_next(wanted, &cell, error))
            return FALSE;
        gboolean is_shown = unmatched > 0 && drv_cell_equal(&cell, &next_shown), is_put = cell.type == DRV_CELL_PUT;
        if (is_shown && --unmatched > 0 && !drv_row_next(shown, &next_shown, error))
            return FALSE;
        if (!is_shown && drv_restore_source_has_expired(self, &cell, now))
            continue;
        if (!is_shown && is_put)
            return refuse_row(self->entry->key, shown ? "has other cells" : "is missing", error);
        if (is_shown == is_put && is_marker_missed(&markers, drv_families_find(self->families, cell.family), &cell))
            return refuse_row(self->entry->key, "lacks a delete marker", error);
    }
    return unmatched == 0 || refuse_row(self->entry->key, "has more cells", error);
}

/* Digests settle nearly every row, so the backup's cells are read again only where a TTL is at work. */
static gboolean compare_row(DrvRestoreSource *self, DrvRow *shown, GError **error)
{
    guint8 digest[DRV_ROW_DIGEST];

    drv_hbase_job_advance(self->restore->job, shown->bytes);
    return drv_row_digest(shown, digest, error) &&
           (drv_slice_equal((DrvSlice){digest, sizeof digest}, self->entry->digest) ||
            compare_cells(self, shown, error));
}

gboolean drv_restore_verify_range(const DrvRestoreRows *restore, DrvHbaseTable *table, DrvKeyRange range,
                                  gboolean *shows_a_row, GError **error)
{
    g_auto(DrvRestoreSource) source = drv_restore_source_of(restore, range, FALSE);
    DrvQuery query = drv_hbase_job_query(restore->job, restore->schema);
    DrvHistoryRow shown = {0};

    query.versions = DRV_ALL_VERSIONS;
    g_autoptr(DrvHistoryScanner) scanner = drv_history_scanner_new(table, &query, source.families, range);
    gboolean ok =
        drv_history_scanner_next(scanner, &shown, error) && drv_chain_next(source.chain, &source.entry, error);
    while (ok && (shown.whole || source.entry)) {
        int order = !shown.whole    ? 1
                    : !source.entry ? -1
                                    : drv_slice_compare(drv_row_key(shown.whole), source.entry->key);
        if (order < 0)
            return refuse_row(drv_row_key(shown.whole), "is not in the backup", error);
        *shows_a_row |= shown.visible != NULL;
        ok = order > 0 ? compare_cells(&source, NULL, error)
                       : compare_row(&source, shown.whole, error) && drv_history_scanner_next(scanner, &shown, error);
        ok = ok && drv_chain_next(source.chain, &source.entry, error);
    }
    restore->job->cells_expired += ok ? source.cells_expired : 0;
    return ok;
}
