#include "hbase/import/read_back.h"

#include "backup/calendar.h"
#include "hbase/client/scan/key_batch.h"

#define NOTED_BYTES (512 * DRV_KIB)
#define SERVER_CHOOSES_TIME G_MAXINT64

struct DrvReadBack {
    DrvHbaseJob *job;
    DrvHbaseTable *table;
    const GArray *families;
    GByteArray *noted; /* a block of cells without values */
    gboolean has_named_a_row;
    gboolean is_sparse; /* the table has many other rows between those of the import */
};

DrvReadBack *drv_read_back_new(DrvHbaseJob *job, DrvHbaseTable *table, const GArray *families)
{
    const DrvReadBack self = {.job = job, .table = table, .families = families, .noted = g_byte_array_new()};

    return g_memdup2(&self, sizeof self);
}

void drv_read_back_free(DrvReadBack *self)
{
    g_byte_array_unref(self->noted);
    g_free(self);
}

void drv_read_back_add(DrvReadBack *self, const DrvCell *cell)
{
    DrvCell key = *cell;

    key.value.length = 0;
    if (key.timestamp != SERVER_CHOOSES_TIME)
        drv_cell_append(&key, 0, self->noted);
}

gboolean drv_read_back_is_full(const DrvReadBack *self)
{
    return self->noted->len >= NOTED_BYTES;
}

/* A pass over the noted cells and the table's, both in HBase's order. That brings each marker before what it hides. */
typedef struct {
    DrvReadBack *owner;
    guint64 now;
    const GPtrArray *keys;
    DrvQuery query;
    GByteArray *end;
    DrvScanner *scanner;
    guint rows_seen;
    DrvRow *row;
    guint64 cells_left; /* of that row */
    DrvCell shown;
    gboolean has_ended;

    const DrvCell *previous;
    const DrvFamily *family;
    GPtrArray *family_markers;
    gint64 column_deleted_until, deleted_version;
    guint64 newer_shown, newer_noted; /* versions of the column */
} Merge;

static gboolean next_shown(Merge *self, GError **error)
{
    if (self->cells_left == 0) {
        if (!drv_scanner_next(self->scanner, &self->row, error))
            return FALSE;
        self->has_ended = !self->row;
        if (self->has_ended)
            return TRUE;
        self->rows_seen++;
        self->cells_left = self->row->cells;
    }
    self->cells_left--;
    return drv_row_next(self->row, &self->shown, error);
}

/* A plain range is the faster scan, unless it has many other rows. Then the server is told which rows to send. */
static gboolean open_scanner(Merge *self, DrvSlice start, GError **error)
{
    g_clear_pointer(&self->scanner, drv_scanner_free);
    self->query.rows = self->owner->is_sparse ? self->keys : NULL;
    self->scanner =
        drv_scanner_new(self->owner->table, &self->query, (DrvKeyRange){start, drv_slice_of_array(self->end)});
    self->cells_left = 0;
    return next_shown(self, error);
}

static void merge_clear(Merge *self)
{
    g_clear_pointer(&self->scanner, drv_scanner_free);
    g_byte_array_unref(self->end);
    g_ptr_array_unref(self->family_markers);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merge, merge_clear)

static gboolean share_family(const DrvCell *a, const DrvCell *b)
{
    return drv_slice_equal(a->family, b->family) && drv_slice_equal(a->row, b->row);
}

static gboolean share_column(const DrvCell *a, const DrvCell *b)
{
    return drv_slice_equal(a->qualifier, b->qualifier) && share_family(a, b);
}

static void enter_column(Merge *self, const DrvCell *cell)
{
    if (!self->previous || !share_family(self->previous, cell)) {
        self->family = drv_families_find(self->owner->families, cell->family);
        g_ptr_array_set_size(self->family_markers, 0);
    }
    self->column_deleted_until = self->deleted_version = -1;
    self->newer_shown = self->newer_noted = 0;
}

static void note_marker(Merge *self, const DrvCell *marker)
{
    if (drv_cell_is_family_marker(marker))
        g_ptr_array_add(self->family_markers, (gpointer)marker);
    else if (marker->type == DRV_CELL_DELETE_COLUMN)
        self->column_deleted_until = MAX(self->column_deleted_until, (gint64)marker->timestamp);
    else
        self->deleted_version = (gint64)marker->timestamp;
}

static gboolean is_deleted_by_the_import(const Merge *self, const DrvCell *put)
{
    for (guint i = 0; i < self->family_markers->len; i++) {
        const DrvCell *marker = self->family_markers->pdata[i];
        if (marker->type == DRV_CELL_DELETE_FAMILY ? marker->timestamp >= put->timestamp
                                                   : marker->timestamp == put->timestamp)
            return TRUE;
    }
    return (gint64)put->timestamp <= self->column_deleted_until || (gint64)put->timestamp == self->deleted_version;
}

static void count_absent(Merge *self, const DrvCell *put)
{
    DrvReadBack *owner = self->owner;

    if (is_deleted_by_the_import(self, put) || MAX(self->newer_shown, self->newer_noted) >= self->family->versions)
        return;
    if (drv_cell_has_expired(put, self->family, self->now)) {
        owner->job->cells_expired++;
        return;
    }
    owner->job->cells_hidden++;
    if (!owner->has_named_a_row) {
        g_autofree char *row = drv_key_describe(put->row), *family = drv_key_describe(put->family);
        drv_warn("the table does not show what was imported into row %s, family %s", row, family);
        owner->has_named_a_row = TRUE;
    }
}

static gboolean check_put(Merge *self, const DrvCell *put, GError **error)
{
    while (!self->has_ended && drv_cell_compare(&self->shown, put) < 0) {
        self->newer_shown += share_column(&self->shown, put);
        gboolean skips =
            !self->query.rows && self->rows_seen > 2 * self->keys->len && !drv_slice_equal(self->shown.row, put->row);
        self->owner->is_sparse |= skips;
        if (skips ? !open_scanner(self, put->row, error) : !next_shown(self, error))
            return FALSE;
    }
    if (self->has_ended || drv_cell_compare(&self->shown, put) != 0)
        count_absent(self, put);
    self->newer_noted++;
    return TRUE;
}

/* `cells` are sorted, and `keys` are those of their rows. */
static gboolean check_rows(DrvReadBack *self, const DrvCell *cells, guint count, const GPtrArray *keys, GError **error)
{
    g_auto(Merge) merge = {.owner = self,
                           .now = drv_now_ms() + DRV_CLOCK_SKEW_MS,
                           .keys = keys,
                           .query = drv_hbase_job_query(self->job, NULL),
                           .end = g_byte_array_new(),
                           .family_markers = g_ptr_array_new()};

    merge.query.versions = DRV_ALL_VERSIONS;
    merge.query.omits_values = TRUE;
    merge.query.read_ahead = 0; /* the mutator has that memory */
    drv_key_assign(merge.end, cells[count - 1].row);
    drv_key_step(merge.end);
    if (!open_scanner(&merge, cells[0].row, error))
        return FALSE;
    for (const DrvCell *cell = cells; cell < cells + count; merge.previous = cell++) {
        if (!merge.previous || !share_column(merge.previous, cell))
            enter_column(&merge, cell);
        else if (drv_cell_compare(merge.previous, cell) == 0)
            continue;
        if (cell->type != DRV_CELL_PUT)
            note_marker(&merge, cell);
        else if (!check_put(&merge, cell, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_read_back_check(DrvReadBack *self, GError **error)
{
    g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(DrvCell));
    g_auto(DrvKeyBatch) batch = {0};
    DrvSlice rest = drv_slice_of_array(self->noted);

    for (DrvCell cell; drv_cell_take(&cell, &rest);)
        g_array_append_val(sorted, cell);
    g_array_sort(sorted, (GCompareFunc)drv_cell_compare);

    for (guint first = 0, end = 1; end <= sorted->len; end++) {
        const DrvCell *last = &g_array_index(sorted, DrvCell, end - 1);
        gboolean is_at_end = end == sorted->len;
        if (!is_at_end && drv_slice_equal(last->row, last[1].row))
            continue;
        if (!drv_key_batch_add(&batch, last->row) && !is_at_end)
            continue;
        if (!check_rows(self, &g_array_index(sorted, DrvCell, first), end - first, batch.keys, error))
            return drv_prefix(error, "cannot read the imported rows back: ");
        drv_key_batch_clear(&batch);
        first = end;
    }
    g_byte_array_set_size(self->noted, 0);
    return TRUE;
}
