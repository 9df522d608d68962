#include "hbase/backup/history.h"

#include "base/units.h"

#define RAW_SCAN_MEMORY (10 * DRV_MIB) /* a reply and three rows */

/* A scanner with the row that it gave last. */
typedef struct {
    DrvScanner *scanner;
    DrvRow *row;
    gboolean is_pending; /* that row has not been given out */
} Input;

/* What the choice needs to know of one cell of the two rows. */
typedef struct {
    gint64 timestamp;
    const DrvFamily *family;
    guint8 type;
    guint8 starts_column, is_visible, is_kept;
} Item;

struct DrvHistoryScanner {
    const GArray *families;
    GPtrArray *raw_families;
    DrvQuery query, raw_query;
    Input visible, raw; /* the latter has no scanner if no family keeps deleted cells */
    DrvRow *merged, *chosen;
    GArray *items; /* one for each cell of `merged` */
    GByteArray *qualifier;
};

static GPtrArray *families_with_history(const GArray *families)
{
    GPtrArray *names = g_ptr_array_new();

    for (guint i = 0; i < families->len; i++) {
        const DrvFamily *family = &g_array_index(families, DrvFamily, i);
        if (family->keeps_deleted_cells)
            g_ptr_array_add(names, family->name);
    }
    return names;
}

gsize drv_history_scanner_memory(json_t *schema)
{
    g_autoptr(GArray) families = drv_families_of(schema);
    g_autoptr(GPtrArray) names = families_with_history(families);

    return names->len > 0 ? RAW_SCAN_MEMORY : 0;
}

DrvHistoryScanner *drv_history_scanner_new(DrvHbaseTable *table, const DrvQuery *query, const GArray *families,
                                           DrvKeyRange range)
{
    DrvHistoryScanner *self = DRV_NEW(DrvHistoryScanner, .families = families,
                                      .raw_families = families_with_history(families), .query = *query);

    self->query.read_ahead /= self->raw_families->len > 0 ? 2 : 1;
    self->raw_query = self->query;
    self->raw_query.is_raw = TRUE;
    self->raw_query.families = self->raw_families;
    self->visible.scanner = drv_scanner_new(table, &self->query, range);
    self->raw.scanner = self->raw_families->len > 0 ? drv_scanner_new(table, &self->raw_query, range) : NULL;
    self->merged = drv_row_new();
    self->chosen = drv_row_new();
    self->items = g_array_new(FALSE, FALSE, sizeof(Item));
    self->qualifier = g_byte_array_new();
    return self;
}

void drv_history_scanner_free(DrvHistoryScanner *self)
{
    drv_scanner_free(self->visible.scanner);
    g_clear_pointer(&self->raw.scanner, drv_scanner_free);
    g_ptr_array_unref(self->raw_families);
    drv_row_free(self->merged);
    drv_row_free(self->chosen);
    g_array_unref(self->items);
    g_byte_array_unref(self->qualifier);
    g_free(self);
}

static gboolean add_merged(DrvHistoryScanner *self, const DrvCell *cell, gboolean is_visible, GError **error)
{
    const Item item = {.timestamp = (gint64)cell->timestamp,
                       .family = drv_families_find(self->families, cell->family),
                       .type = cell->type,
                       .starts_column = drv_key_update(self->qualifier, cell->qualifier),
                       .is_visible = is_visible,
                       .is_kept = is_visible};

    g_array_append_val(self->items, item);
    return drv_row_add(self->merged, cell, 0, error);
}

/* `visible_row` may be NULL. */
static gboolean merge(DrvHistoryScanner *self, DrvRow *visible_row, DrvRow *raw_row, GError **error)
{
    DrvRowCursor visible, raw;

    drv_row_reset(self->merged);
    g_array_set_size(self->items, 0);
    if (!drv_row_cursor_begin(&visible, visible_row, error) || !drv_row_cursor_begin(&raw, raw_row, error))
        return FALSE;
    while (visible.has_cell || raw.has_cell) {
        int order = !raw.has_cell ? -1 : !visible.has_cell ? 1 : drv_cell_compare(&visible.cell, &raw.cell);
        if (!add_merged(self, order <= 0 ? &visible.cell : &raw.cell, order <= 0, error))
            return FALSE;
        if ((order <= 0 && !drv_row_cursor_advance(&visible, error)) ||
            (order >= 0 && !drv_row_cursor_advance(&raw, error)))
            return FALSE;
    }
    return TRUE;
}

/* Of a family or a column: what is visible, and what the markers that are kept cover. */
typedef struct {
    gint64 oldest_visible, deleted_until;
    guint visible_count;
    GHashTable *visible_times, *deleted_times; /* of pointers into the items */
} Scope;

static Scope scope_of(const Item *first, const Item *end)
{
    Scope self = {.oldest_visible = G_MAXINT64,
                  .deleted_until = -1,
                  .visible_times = g_hash_table_new(g_int64_hash, g_int64_equal),
                  .deleted_times = g_hash_table_new(g_int64_hash, g_int64_equal)};

    for (const Item *item = first; item < end; item++) {
        if (!item->is_visible)
            continue;
        self.oldest_visible = MIN(self.oldest_visible, item->timestamp);
        self.visible_count++;
        g_hash_table_add(self.visible_times, (gpointer)&item->timestamp);
    }
    return self;
}

static void scope_clear(Scope *self)
{
    g_hash_table_unref(self->visible_times);
    g_hash_table_unref(self->deleted_times);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scope, scope_clear)

static void choose_marker(Scope *scope, Item *marker)
{
    if (marker->type == DRV_CELL_DELETE_FAMILY || marker->type == DRV_CELL_DELETE_COLUMN) {
        marker->is_kept = marker->timestamp < scope->oldest_visible;
        if (marker->is_kept)
            scope->deleted_until = MAX(scope->deleted_until, marker->timestamp);
    } else {
        marker->is_kept = !g_hash_table_contains(scope->visible_times, &marker->timestamp);
        if (marker->is_kept)
            g_hash_table_add(scope->deleted_times, &marker->timestamp);
    }
}

static gboolean covers(const Scope *scope, const Item *put)
{
    return put->timestamp <= scope->deleted_until || g_hash_table_contains(scope->deleted_times, &put->timestamp);
}

/* A marker comes before all that it covers. Hidden puts count as versions, so one too many could push out a visible
 * one. */
static void choose_in_column(Scope *family, Item *first, Item *end)
{
    g_auto(Scope) column = scope_of(first, end);
    guint versions = column.visible_count;

    for (Item *item = first; item < end; item++) {
        if (item->type == DRV_CELL_DELETE_FAMILY || item->type == DRV_CELL_DELETE_FAMILY_VERSION) {
            choose_marker(family, item);
        } else if (item->type != DRV_CELL_PUT) {
            choose_marker(&column, item);
        } else if (!item->is_visible) {
            item->is_kept = versions < item->family->versions && (covers(family, item) || covers(&column, item));
            versions += item->is_kept;
        }
    }
}

static void choose_in_family(Item *first, Item *end)
{
    g_auto(Scope) family = scope_of(first, end);

    for (Item *column = first, *next = first + 1; column < end; next++) {
        if (next == end || next->starts_column) {
            choose_in_column(&family, column, next);
            column = next;
        }
    }
}

static gboolean choose(DrvHistoryScanner *self, GError **error)
{
    Item *items = (Item *)(gpointer)self->items->data;
    guint count = self->items->len;
    DrvCell cell;

    for (guint first = 0, next = 1; first < count; next++) {
        if (next < count && items[next].family == items[first].family)
            continue;
        if (items[first].family && items[first].family->keeps_deleted_cells)
            choose_in_family(items + first, items + next);
        first = next;
    }
    drv_row_reset(self->chosen);
    for (guint i = 0; i < count; i++) {
        if (!drv_row_next(self->merged, &cell, error) ||
            (items[i].is_kept && !drv_row_add(self->chosen, &cell, 0, error)))
            return FALSE;
    }
    return TRUE;
}

static gboolean refill(Input *self, GError **error)
{
    return !self->scanner || self->is_pending || drv_scanner_next(self->scanner, &self->row, error);
}

/* Takes the next key from either scan, or from both. It leaves `row` empty for one that adds nothing. */
static gboolean step(DrvHistoryScanner *self, DrvHistoryRow *row, GError **error)
{
    if (!refill(&self->visible, error) || !refill(&self->raw, error))
        return FALSE;
    DrvRow *visible = self->visible.row, *raw = self->raw.row;
    int order = !raw ? -1 : !visible ? 1 : drv_slice_compare(drv_row_key(visible), drv_row_key(raw));

    self->visible.is_pending = order > 0;
    self->raw.is_pending = order < 0;
    row->whole = row->visible = order <= 0 ? visible : NULL;
    if (order < 0 || !raw->has_markers)
        return TRUE;
    row->whole = self->chosen;
    return merge(self, row->visible, raw, error) && choose(self, error);
}

gboolean drv_history_scanner_next(DrvHistoryScanner *self, DrvHistoryRow *row, GError **error)
{
    do {
        if (!step(self, row, error))
            return FALSE;
    } while (self->raw.row && (!row->whole || row->whole->cells == 0));
    return TRUE;
}
