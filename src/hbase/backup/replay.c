#include "hbase/backup/replay.h"

#include "hbase/backup/calendar.h"
#include "hbase/backup/chain.h"
#include "hbase/client/mutator.h"
#include "hbase/client/scanner.h"
#include "hbase/export_folder.h"

#define CLOCK_SKEW_MS 30000 /* HBase lets its servers' clocks differ by this much */

typedef struct {
    const DrvReplay *replay;
    DrvHbaseTable *table;
} Work;

/* One range of the restore point. */
typedef struct {
    const DrvReplay *replay;
    DrvKeyRange range;
    DrvChain *chain;
    const DrvIndexEntry *entry;
    DrvRow *stored, *stripped;
    GByteArray *family; /* the last whose TTL was looked up */
    guint64 family_ttl;
} Source;

static const DrvBackupManifest *point_of(const DrvReplay *self)
{
    return self->chain->pdata[self->chain->len - 1];
}

static Source source_of(const DrvReplay *replay, guint index)
{
    DrvKeyRange range = drv_backup_manifest_range(point_of(replay), index);

    return (Source){.replay = replay,
                    .range = range,
                    .chain = drv_chain_new(replay->chain, range),
                    .stored = drv_row_new(),
                    .stripped = drv_row_new(),
                    .family = g_byte_array_new(),
                    .family_ttl = G_MAXUINT64};
}

static void source_clear(Source *self)
{
    drv_chain_free(self->chain);
    drv_row_free(self->stored);
    drv_row_free(self->stripped);
    g_byte_array_unref(self->family);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Source, source_clear)

/* The row of the current entry as it is to be restored, rewound. */
static DrvRow *read_row(Source *self, GError **error)
{
    DrvCell cell;

    if (!drv_chain_read_row(self->chain, self->stored, error))
        return NULL;
    if (!self->replay->drops_ttl)
        return self->stored;
    drv_row_reset(self->stripped);
    for (guint64 i = 0; i < self->stored->cells; i++) {
        if (!drv_row_next(self->stored, &cell, error) || !drv_row_add(self->stripped, &cell, DRV_TAGS_TTL, error))
            return NULL;
    }
    return self->stripped;
}

static gboolean has_expired(Source *self, const DrvCell *cell, guint64 now)
{
    if (!drv_slice_equal(cell->family, drv_slice_of_array(self->family))) {
        const char *text = drv_schema_get(drv_schema_family(self->replay->schema, cell->family), "TTL");
        guint64 seconds = 0;
        gboolean has_ttl = text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT32 - 1, &seconds, NULL);
        self->family_ttl = has_ttl ? seconds * 1000 : G_MAXUINT64;
        drv_key_assign(self->family, cell->family);
    }
    return cell->timestamp < now && now - cell->timestamp > MIN(self->family_ttl, drv_cell_ttl(cell));
}

typedef gboolean (*RowVisit)(Source *source, DrvRow *row, gpointer data, GError **error);

static gboolean each_row(const DrvReplay *replay, guint index, RowVisit visit, gpointer data, GError **error)
{
    g_auto(Source) source = source_of(replay, index);

    while (drv_chain_next(source.chain, &source.entry, error)) {
        if (!source.entry)
            return TRUE;
        DrvRow *row = read_row(&source, error);
        if (!row || !visit(&source, row, data, error))
            break;
        replay->job->rows++;
        replay->job->cells += row->cells;
        drv_hbase_job_advance(replay->job, row->bytes);
    }
    return FALSE;
}

static gboolean put_row(G_GNUC_UNUSED Source *source, DrvRow *row, gpointer mutator, GError **error)
{
    DrvCell cell;

    for (guint64 i = 0; i < row->cells; i++) {
        if (!drv_row_next(row, &cell, error) || !drv_mutator_add(mutator, &cell, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean put_range(guint index, gpointer data, GError **error)
{
    const Work *work = data;
    g_autoptr(DrvMutator) mutator = drv_mutator_new(work->table, DRV_WAL_DEFAULT, &work->replay->job->rate);

    return each_row(work->replay, index, put_row, mutator, error) && drv_mutator_flush(mutator, error);
}

static gboolean each_range(const DrvReplay *self, DrvHbaseTable *table, DrvHbaseTask task, GError **error)
{
    return drv_hbase_job_share(self->job, point_of(self)->splits->len + 1, drv_chain_memory(self->chain, TRUE), task,
                               &(Work){self, table}, error);
}

gboolean drv_replay_into_table(const DrvReplay *self, DrvHbaseTable *table, GError **error)
{
    return each_range(self, table, put_range, error);
}

static gboolean export_row(Source *source, DrvRow *row, gpointer out, GError **error)
{
    guint64 now = drv_now_ms();
    DrvCell cell;

    for (guint64 i = 0; i < row->cells; i++) {
        if (!drv_row_next(row, &cell, error))
            return FALSE;
        if (has_expired(source, &cell, now))
            source->replay->job->cells_expired++;
    }
    return drv_part_writer_add(out, row, error);
}

static gboolean export_range(guint index, DrvPartWriter *out, gpointer replay, GError **error)
{
    return each_row(replay, index, export_row, out, error);
}

gboolean drv_replay_into_export(const DrvReplay *self, const DrvLocation *place, GError **error)
{
    const DrvExportPlan plan = {.table = point_of(self)->table,
                                .format.file_size = self->job->file_size,
                                .parts = point_of(self)->splits->len + 1,
                                .extra_memory = drv_chain_memory(self->chain, TRUE),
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

/* `shown` is NULL if the table has no such row. */
static gboolean compare_cells(Source *self, DrvRow *shown, GError **error)
{
    DrvRow *wanted = read_row(self, error);
    guint64 now = drv_now_ms() + CLOCK_SKEW_MS, unmatched = shown ? shown->cells : 0;
    DrvCell cell, next_shown;

    if (!wanted || (unmatched > 0 && !drv_row_next(shown, &next_shown, error)))
        return FALSE;
    for (guint64 i = 0; i < wanted->cells; i++) {
        if (!drv_row_next(wanted, &cell, error))
            return FALSE;
        if (unmatched > 0 && drv_cell_equal(&cell, &next_shown)) {
            if (--unmatched > 0 && !drv_row_next(shown, &next_shown, error))
                return FALSE;
        } else if (has_expired(self, &cell, now)) {
            self->replay->job->cells_expired++;
        } else {
            return refuse_row(self->entry->key, shown ? "has other cells" : "is missing", error);
        }
    }
    return unmatched == 0 || refuse_row(self->entry->key, "has more cells", error);
}

/* Digests settle nearly every row, so the backup's cells are read again only where a TTL is at work. */
static gboolean compare_row(Source *self, DrvRow *shown, GError **error)
{
    guint8 digest[DRV_ROW_DIGEST];

    drv_hbase_job_advance(self->replay->job, shown->bytes);
    return drv_row_digest(shown, digest, error) &&
           (drv_slice_equal((DrvSlice){digest, sizeof digest}, self->entry->digest) ||
            compare_cells(self, shown, error));
}

static gboolean verify_range(guint index, gpointer data, GError **error)
{
    const Work *work = data;
    g_auto(Source) source = source_of(work->replay, index);
    DrvQuery query = drv_hbase_job_query(work->replay->job);
    DrvRow *shown = NULL;

    query.versions = DRV_ALL_VERSIONS;
    g_autoptr(DrvScanner) scanner = drv_scanner_new(work->table, &query, source.range);
    gboolean ok = drv_scanner_next(scanner, &shown, error) && drv_chain_next(source.chain, &source.entry, error);
    while (ok && (shown || source.entry)) {
        int order = !shown ? 1 : !source.entry ? -1 : drv_slice_compare(drv_row_key(shown), source.entry->key);
        if (order < 0)
            return refuse_row(drv_row_key(shown), "is not in the backup", error);
        ok = order > 0 ? compare_cells(&source, NULL, error)
                       : compare_row(&source, shown, error) && drv_scanner_next(scanner, &shown, error);
        ok = ok && drv_chain_next(source.chain, &source.entry, error);
    }
    return ok;
}

gboolean drv_replay_verify(const DrvReplay *self, DrvHbaseTable *table, GError **error)
{
    return each_range(self, table, verify_range, error);
}
