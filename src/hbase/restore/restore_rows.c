#include "hbase/restore/restore_rows.h"

#include "backup/calendar.h"
#include "hbase/repository/chain.h"
#include "hbase/backup/history.h"
#include "hbase/client/write/mutator.h"
#include "hbase/export/export_folder.h"

typedef struct {
    const DrvRestoreRows *restore;
    DrvHbaseTable *table;
    atomic_bool shows_a_row;
} Work;

/* One range of the restore point. */
typedef struct {
    const DrvRestoreRows *restore;
    DrvKeyRange range;
    DrvChain *chain;
    const DrvIndexEntry *entry;
    DrvRow *stored, *stripped;
    GArray *families;
} Source;

static const DrvBackupManifest *point_of(const DrvRestoreRows *self)
{
    return self->chain->pdata[self->chain->len - 1];
}

static Source source_of(const DrvRestoreRows *restore, guint index, gboolean reads_cells)
{
    DrvKeyRange range = drv_backup_manifest_range(point_of(restore), index);

    return (Source){.restore = restore,
                    .range = range,
                    .chain = drv_chain_new(restore->chain, range, reads_cells, restore->job->spare.for_files),
                    .stored = drv_row_new(),
                    .stripped = drv_row_new(),
                    .families = drv_families_of(restore->schema)};
}

static void source_clear(Source *self)
{
    drv_chain_free(self->chain);
    drv_row_free(self->stored);
    drv_row_free(self->stripped);
    g_array_unref(self->families);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Source, source_clear)

/* The row of the current entry as it is to be restored, rewound. */
static DrvRow *read_row(Source *self, GError **error)
{
    DrvCell cell;

    if (!drv_chain_read_row(self->chain, self->stored, error))
        return NULL;
    if (!self->restore->drops_ttl)
        return self->stored;
    drv_row_reset(self->stripped);
    for (guint64 i = 0; i < self->stored->cells; i++) {
        if (!drv_row_next(self->stored, &cell, error) || !drv_row_add(self->stripped, &cell, DRV_TAGS_TTL, error))
            return NULL;
    }
    return self->stripped;
}

/* Counts a put that has. */
static gboolean has_expired(const Source *self, const DrvCell *cell, guint64 now)
{
    if (!drv_cell_has_expired(cell, drv_families_find(self->families, cell->family), now))
        return FALSE;
    self->restore->job->cells_expired += cell->type == DRV_CELL_PUT;
    return TRUE;
}

typedef gboolean (*RowVisit)(Source *source, DrvRow *row, gpointer data, GError **error);

static gboolean each_row(const DrvRestoreRows *restore, guint index, RowVisit visit, gpointer data, GError **error)
{
    g_auto(Source) source = source_of(restore, index, TRUE);

    while (drv_chain_next(source.chain, &source.entry, error)) {
        if (!source.entry)
            return TRUE;
        DrvRow *row = read_row(&source, error);
        if (!row || !visit(&source, row, data, error))
            break;
        restore->job->rows += !source.entry->is_deleted;
        restore->job->cells += row->cells;
        drv_hbase_job_advance(restore->job, row->bytes);
    }
    return FALSE;
}

typedef struct {
    DrvMutator *mutator;
    DrvRow *markers; /* of all rows so far; NULL once they are being written */
} Writing;

static gboolean put_row(G_GNUC_UNUSED Source *source, DrvRow *row, gpointer data, GError **error)
{
    const Writing *self = data;
    DrvCell cell;

    for (guint64 i = 0; i < row->cells; i++) {
        if (!drv_row_next(row, &cell, error))
            return FALSE;
        gboolean waits = cell.type != DRV_CELL_PUT && self->markers;
        if (waits ? !drv_row_add(self->markers, &cell, 0, error) : !drv_mutator_add(self->mutator, &cell, error))
            return FALSE;
    }
    return TRUE;
}

/* Markers come last, since with NEW_VERSION_BEHAVIOR they hide only what was written before them. */
static gboolean put_range(guint index, gpointer data, GError **error)
{
    const Work *work = data;
    DrvHbaseJob *job = work->restore->job;
    g_autoptr(DrvMutator) mutator = drv_mutator_new(work->table, DRV_WAL_DEFAULT, &job->rate, job->spare.for_hbase);
    g_autoptr(DrvRow) markers = drv_row_new();

    if (!each_row(work->restore, index, put_row, &(Writing){mutator, markers}, error) ||
        !drv_mutator_flush(mutator, error))
        return FALSE;
    return put_row(NULL, markers, &(Writing){mutator, NULL}, error) && drv_mutator_flush(mutator, error);
}

static gboolean each_range(Work *work, DrvIndexWork task, GError **error)
{
    const DrvRestoreRows *self = work->restore;
    gsize memory = drv_chain_memory(self->chain, TRUE) + drv_history_scanner_memory(self->schema);

    return drv_hbase_job_parallel(self->job, point_of(self)->splits->len + 1, memory, task, work, error);
}

gboolean drv_restore_rows_into_table(const DrvRestoreRows *self, DrvHbaseTable *table, GError **error)
{
    return each_range(&(Work){.restore = self, .table = table}, put_range, error);
}

static gboolean export_row(Source *source, DrvRow *row, gpointer out, GError **error)
{
    guint64 now = drv_now_ms();
    DrvCell cell;

    for (guint64 i = 0; i < row->cells; i++) {
        if (!drv_row_next(row, &cell, error))
            return FALSE;
        has_expired(source, &cell, now);
    }
    return drv_part_writer_add(out, row, error);
}

static gboolean export_range(const DrvWorkItem *item, DrvPartWriter *out, gpointer restore, GError **error)
{
    return each_row(restore, item->index, export_row, out, error);
}

gboolean drv_restore_rows_into_export(const DrvRestoreRows *self, const DrvLocation *place, GError **error)
{
    const DrvExportPlan plan = {
        .table = point_of(self)->table,
        .format.file_size = self->job->file_size,
        .work = {.count = point_of(self)->splits->len + 1, .extra_memory = drv_chain_memory(self->chain, TRUE)},
        .fill = export_range,
        .data = (gpointer)self};

    return drv_export_folder_write(self->job, place, &plan, error);
}

static gboolean refuse_row(DrvSlice key, const char *problem, GError **error)
{
    g_autofree char *row = drv_key_describe(key);

    drv_error_set(error, DRV_ERROR_FAILED, "the restored table differs from the backup: row %s %s", row, problem);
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
static gboolean compare_cells(Source *self, DrvRow *shown, GError **error)
{
    DrvRow *wanted = read_row(self, error);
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
        if (!is_shown && has_expired(self, &cell, now))
            continue;
        if (!is_shown && is_put)
            return refuse_row(self->entry->key, shown ? "has other cells" : "is missing", error);
        if (is_shown == is_put && is_marker_missed(&markers, drv_families_find(self->families, cell.family), &cell))
            return refuse_row(self->entry->key, "lacks a delete marker", error);
    }
    return unmatched == 0 || refuse_row(self->entry->key, "has more cells", error);
}

/* Digests settle nearly every row, so the backup's cells are read again only where a TTL is at work. */
static gboolean compare_row(Source *self, DrvRow *shown, GError **error)
{
    guint8 digest[DRV_ROW_DIGEST];

    drv_hbase_job_advance(self->restore->job, shown->bytes);
    return drv_row_digest(shown, digest, error) &&
           (drv_slice_equal((DrvSlice){digest, sizeof digest}, self->entry->digest) ||
            compare_cells(self, shown, error));
}

static gboolean verify_range(guint index, gpointer data, GError **error)
{
    Work *work = data;
    g_auto(Source) source = source_of(work->restore, index, FALSE);
    DrvQuery query = drv_hbase_job_query(work->restore->job, work->restore->schema);
    DrvHistoryRow shown = {0};

    query.versions = DRV_ALL_VERSIONS;
    g_autoptr(DrvHistoryScanner) scanner = drv_history_scanner_new(work->table, &query, source.families, source.range);
    gboolean ok =
        drv_history_scanner_next(scanner, &shown, error) && drv_chain_next(source.chain, &source.entry, error);
    while (ok && (shown.whole || source.entry)) {
        int order = !shown.whole    ? 1
                    : !source.entry ? -1
                                    : drv_slice_compare(drv_row_key(shown.whole), source.entry->key);
        if (order < 0)
            return refuse_row(drv_row_key(shown.whole), "is not in the backup", error);
        if (shown.visible && !work->shows_a_row)
            work->shows_a_row = TRUE;
        ok = order > 0 ? compare_cells(&source, NULL, error)
                       : compare_row(&source, shown.whole, error) && drv_history_scanner_next(scanner, &shown, error);
        ok = ok && drv_chain_next(source.chain, &source.entry, error);
    }
    return ok;
}

gboolean drv_restore_rows_verify(const DrvRestoreRows *self, DrvHbaseTable *table, gboolean *shows_a_row,
                                 GError **error)
{
    Work work = {.restore = self, .table = table};
    gboolean ok = each_range(&work, verify_range, error);

    *shows_a_row = work.shows_a_row;
    return ok;
}
