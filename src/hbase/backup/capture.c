#include "hbase/backup/capture.h"

#include "hbase/backup/chain.h"
#include "hbase/client/scanner.h"

/* A restore that divides the keys differently reads whole index files for the sake of their digests. */
#define INDEX_FILES_PER_DATA_FILE 8
#define KEYS_PER_FETCH 1000
#define KEY_BYTES_PER_FETCH (256 * DRV_KIB)

/* What one range has stored. */
typedef struct {
    GPtrArray *data, *index;
    guint64 added, stored, deleted;
    gboolean has_empty_qualifiers;
} Outcome;

typedef struct {
    const DrvCapture *capture;
    Outcome *outcome;
    DrvQuery query;
    DrvChain *chain;
    const DrvIndexEntry *old; /* the chain's first row that has not been passed */
    DrvPartWriter *data;
    DrvSeries *index;
} Range;

static void range_clear(Range *self)
{
    drv_chain_free(self->chain);
    drv_part_writer_free(self->data);
    drv_series_free(self->index);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Range, range_clear)

static gboolean note_gone(Range *self, GError **error)
{
    self->outcome->deleted++;
    return drv_index_write(self->index, &(DrvIndexEntry){.key = self->old->key}, error);
}

/* Passes the chain's rows before `end`. After an exact scan that did not show them, they are gone. */
static gboolean pass_old_rows(Range *self, DrvSlice end, GError **error)
{
    while (self->old && drv_key_is_before(self->old->key, end)) {
        if ((self->capture->manifest->is_exact && !note_gone(self, error)) ||
            !drv_chain_next(self->chain, &self->old, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean store_if_changed(Range *self, DrvRow *row, gboolean is_known, GError **error)
{
    guint8 digest[DRV_ROW_DIGEST];
    const DrvIndexEntry entry = {drv_row_key(row), {digest, sizeof digest}};

    drv_hbase_job_advance(self->capture->job, row->bytes);
    if (!drv_row_digest(row, digest, error))
        return FALSE;
    if (is_known && drv_slice_equal(entry.digest, self->old->digest))
        return TRUE;
    self->outcome->added += !is_known;
    self->outcome->stored++;
    self->outcome->has_empty_qualifiers |= row->has_empty_qualifier;
    self->capture->job->cells += row->cells;
    return drv_part_writer_add(self->data, row, error) && drv_index_write(self->index, &entry, error);
}

/* `row` is what the table has at `key`, or NULL for nothing. */
static gboolean settle(Range *self, DrvSlice key, DrvRow *row, GError **error)
{
    if (!pass_old_rows(self, key, error))
        return FALSE;
    gboolean is_known = self->old && drv_slice_equal(self->old->key, key);
    if (row ? !store_if_changed(self, row, is_known, error) : is_known && !note_gone(self, error))
        return FALSE;
    return !is_known || drv_chain_next(self->chain, &self->old, error);
}

static gboolean scan_all(Range *self, DrvKeyRange range, GError **error)
{
    g_autoptr(DrvScanner) scanner = drv_scanner_new(self->capture->table, &self->query, range);
    DrvRow *row = NULL;

    do {
        if (!drv_scanner_next(scanner, &row, error))
            return FALSE;
    } while (row && settle(self, drv_row_key(row), row, error));
    return !row;
}

/* Reads those rows as they are now, so that a window stores whole rows like any other backup. */
static gboolean fetch_rows(Range *self, const GPtrArray *keys, GError **error)
{
    g_autoptr(GByteArray) end = g_byte_array_new();
    DrvQuery query = self->query;
    DrvRow *row = NULL;

    query.rows = keys;
    drv_key_assign(end, drv_slice_of_bytes(keys->pdata[keys->len - 1]));
    drv_key_step(end);
    g_autoptr(DrvScanner) scanner = drv_scanner_new(
        self->capture->table, &query, (DrvKeyRange){drv_slice_of_bytes(keys->pdata[0]), drv_slice_of_array(end)});
    if (!drv_scanner_next(scanner, &row, error))
        return FALSE;
    for (guint i = 0; i < keys->len; i++) {
        DrvSlice key = drv_slice_of_bytes(keys->pdata[i]);
        gboolean is_there = row && drv_slice_equal(drv_row_key(row), key);
        if (!settle(self, key, is_there ? row : NULL, error) || (is_there && !drv_scanner_next(scanner, &row, error)))
            return FALSE;
    }
    return !row || drv_fail(error, DRV_ERROR_MALFORMED, "a region server sent a row that we did not ask for");
}

/* The keys of all cells and markers in the window. Where a start time could hang the server (see query.h), it sends the
 * older ones too. */
static DrvQuery window_query(const Range *self)
{
    DrvQuery query = self->query;

    query.is_raw = query.omits_values = TRUE;
    query.has_period = !self->capture->manifest->has_empty_qualifiers;
    query.from = self->capture->window_start;
    query.until = G_MAXINT64;
    return query;
}

static gboolean scan_window(Range *self, DrvKeyRange range, GError **error)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    const DrvQuery touched = window_query(self);
    DrvRow *row = NULL;
    gsize bytes = 0;

    g_autoptr(DrvScanner) scanner = drv_scanner_new(self->capture->table, &touched, range);
    do {
        if (!drv_scanner_next(scanner, &row, error))
            return FALSE;
        if (row && row->newest >= self->capture->window_start) {
            g_ptr_array_add(keys, g_bytes_new(row->key->data, row->key->len));
            bytes += row->key->len;
        }
        if (keys->len > 0 && (!row || keys->len >= KEYS_PER_FETCH || bytes >= KEY_BYTES_PER_FETCH)) {
            if (!fetch_rows(self, keys, error))
                return FALSE;
            g_ptr_array_set_size(keys, 0);
            bytes = 0;
        }
    } while (row);
    return TRUE;
}

typedef struct {
    const DrvCapture *capture;
    const GPtrArray *families;
    Outcome *outcomes;
} Work;

static gboolean capture_range(guint index, gpointer data, GError **error)
{
    const Work *work = data;
    const DrvCapture *capture = work->capture;
    const DrvFolder *folder = &capture->manifest->folder;
    DrvKeyRange range = drv_backup_manifest_range(capture->manifest, index);
    Outcome *outcome = &work->outcomes[index];
    g_auto(Range) self = {.capture = capture,
                          .outcome = outcome,
                          .query = drv_hbase_job_query(capture->job),
                          .chain = drv_chain_new(capture->chain, range),
                          .data = drv_part_writer_new(folder, index, &capture->format, outcome->data),
                          .index =
                              drv_series_new(folder, DRV_INDEX_PREFIX, index,
                                             capture->format.file_size / INDEX_FILES_PER_DATA_FILE, outcome->index)};

    self.query.versions = DRV_ALL_VERSIONS;
    self.query.families = work->families; /* one that is added meanwhile is not in the manifest's schema */
    return drv_chain_next(self.chain, &self.old, error) &&
           (capture->manifest->is_exact ? scan_all(&self, range, error) : scan_window(&self, range, error)) &&
           pass_old_rows(&self, range.end, error) && drv_part_writer_finish(self.data, error) &&
           drv_series_cut(self.index, error);
}

gboolean drv_capture_run(const DrvCapture *self, GError **error)
{
    DrvBackupManifest *manifest = self->manifest;
    guint count = manifest->splits->len + 1;
    g_autoptr(GPtrArray) families = drv_schema_families(manifest->schema);
    g_autofree Outcome *outcomes = g_new(Outcome, count);
    gsize memory =
        drv_chain_memory(self->chain, FALSE) + (self->format.codec ? drv_encoder_memory(self->format.codec, 1) : 0);

    for (guint i = 0; i < count; i++)
        outcomes[i] = (Outcome){.data = drv_files_new(), .index = drv_files_new()};
    gboolean ok =
        drv_hbase_job_share(self->job, count, memory, capture_range, &(Work){self, families, outcomes}, error);

    for (guint i = 0; i < count; i++) {
        g_ptr_array_extend_and_steal(manifest->data, outcomes[i].data);
        g_ptr_array_extend_and_steal(manifest->index, outcomes[i].index);
        manifest->rows += outcomes[i].added - outcomes[i].deleted;
        manifest->rows_stored += outcomes[i].stored;
        manifest->rows_deleted += outcomes[i].deleted;
        manifest->has_empty_qualifiers |= outcomes[i].has_empty_qualifiers;
    }
    return ok;
}
