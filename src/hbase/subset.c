#include "hbase/subset.h"

#include "base/error.h"

static GPtrArray *keys_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
}

static DrvSlice keep(DrvSubset *self, GBytes *key)
{
    g_ptr_array_add(self->keys, key);
    return drv_slice_of_bytes(key);
}

/* `step` makes the end of a range from its start. */
static gboolean add_ranges(DrvSubset *self, const GPtrArray *texts, void (*step)(GByteArray *key), GError **error)
{
    for (guint i = 0; texts && i < texts->len; i++) {
        DrvKeyRange range = {.start = keep(self, drv_key_unescape(texts->pdata[i]))};
        if (range.start.length == 0 || range.start.length > DRV_MAX_ROW_KEY)
            return drv_fail(error, DRV_ERROR_USAGE, "a row's key or prefix has from 1 to %d bytes", DRV_MAX_ROW_KEY);

        GByteArray *end = g_byte_array_new();
        drv_key_assign(end, range.start);
        step(end);
        range.end = keep(self, g_byte_array_free_to_bytes(end));
        g_array_append_val(self->ranges, range);
    }
    return TRUE;
}

static int compare_starts(gconstpointer a, gconstpointer b)
{
    return drv_slice_compare(((const DrvKeyRange *)a)->start, ((const DrvKeyRange *)b)->start);
}

static void join_and_limit(GArray *ranges, DrvKeyRange limits)
{
    guint kept = 0;

    g_array_sort(ranges, compare_starts);
    for (guint i = 0; i < ranges->len; i++) {
        DrvKeyRange range = g_array_index(ranges, DrvKeyRange, i);
        DrvKeyRange *last = kept > 0 ? &g_array_index(ranges, DrvKeyRange, kept - 1) : NULL;

        if (!drv_key_range_narrow(&range, limits))
            continue;
        if (!last || !drv_key_is_before(range.start, last->end))
            g_array_index(ranges, DrvKeyRange, kept++) = range;
        else if (last->end.length > 0 && drv_key_is_before(last->end, range.end))
            last->end = range.end;
    }
    g_array_set_size(ranges, kept);
}

gboolean drv_subset_parse(DrvSubset *self, const DrvSubsetArguments *arguments, GError **error)
{
    self->ranges = g_array_new(FALSE, TRUE, sizeof(DrvKeyRange));
    self->keys = keys_new();
    self->families = arguments->families ? keys_new() : NULL;

    for (guint i = 0; self->families && i < arguments->families->len; i++)
        g_ptr_array_add(self->families, drv_key_unescape(arguments->families->pdata[i]));
    if (!add_ranges(self, arguments->rows, drv_key_step, error) ||
        !add_ranges(self, arguments->prefixes, drv_key_step_over_prefix, error))
        return FALSE;

    gboolean has_limits = arguments->start || arguments->stop;
    self->is_whole = self->ranges->len == 0 && !has_limits && !self->families;
    if (self->ranges->len == 0)
        g_array_set_size(self->ranges, 1);
    DrvSlice start = keep(self, drv_key_unescape(arguments->start ?: ""));
    join_and_limit(self->ranges, (DrvKeyRange){start, keep(self, drv_key_unescape(arguments->stop ?: ""))});
    return self->ranges->len > 0 ||
           drv_fail(error, DRV_ERROR_USAGE,
                    "no key is from --start-row on and before --stop-row, and matches the rest");
}

void drv_subset_clear(DrvSubset *self)
{
    g_clear_pointer(&self->ranges, g_array_unref);
    g_clear_pointer(&self->families, g_ptr_array_unref);
    g_clear_pointer(&self->keys, g_ptr_array_unref);
}

gboolean drv_subset_has_family(const GPtrArray *families, DrvSlice name)
{
    for (guint i = 0; families && i < families->len; i++) {
        if (drv_slice_equal(drv_slice_of_bytes(families->pdata[i]), name))
            return TRUE;
    }
    return !families;
}

gboolean drv_subset_overlaps(const DrvSubset *self, DrvKeyRange range)
{
    for (guint i = 0; i < self->ranges->len; i++) {
        if (drv_key_range_narrow(&(DrvKeyRange){range.start, range.end}, g_array_index(self->ranges, DrvKeyRange, i)))
            return TRUE;
    }
    return FALSE;
}

json_t *drv_subset_narrow_schema(const DrvSubset *self, json_t *schema, GError **error)
{
    g_autoptr(json_t) narrow = json_deep_copy(schema);
    json_t *families = json_object_get(narrow, "families");

    if (self->families)
        json_object_clear(families);
    for (guint i = 0; self->families && i < self->families->len; i++) {
        DrvSlice name = drv_slice_of_bytes(self->families->pdata[i]);
        g_autofree char *escaped = drv_key_escape(name);
        if (json_object_set_new(families, escaped, json_deep_copy(drv_schema_family(schema, name))) != 0)
            return drv_fail_null(error, DRV_ERROR_NOT_FOUND, "the table has no family \"%s\"", escaped);
    }
    return g_steal_pointer(&narrow);
}

/* Either result may be NULL. */
static void divide(const DrvSubset *self, const GPtrArray *splits, GArray *pieces, GPtrArray *cuts)
{
    guint next = 0;

    for (guint i = 0; i < self->ranges->len; i++) {
        DrvKeyRange rest = g_array_index(self->ranges, DrvKeyRange, i);
        for (; next < splits->len && drv_key_is_before(drv_slice_of_bytes(splits->pdata[next]), rest.end); next++) {
            DrvSlice key = drv_slice_of_bytes(splits->pdata[next]);
            if (drv_slice_compare(key, rest.start) <= 0)
                continue;
            if (pieces)
                g_array_append_vals(pieces, &(DrvKeyRange){rest.start, key}, 1);
            if (cuts)
                g_ptr_array_add(cuts, g_bytes_ref(splits->pdata[next]));
            rest.start = key;
        }
        if (pieces)
            g_array_append_val(pieces, rest);
    }
}

GArray *drv_subset_divide(const DrvSubset *self, const GPtrArray *splits)
{
    GArray *pieces = g_array_new(FALSE, FALSE, sizeof(DrvKeyRange));

    divide(self, splits, pieces, NULL);
    return pieces;
}

GPtrArray *drv_subset_splits(const DrvSubset *self, const GPtrArray *splits)
{
    GPtrArray *cuts = keys_new();

    divide(self, splits, NULL, cuts);
    return cuts;
}

static void append_key(GString *text, DrvSlice key)
{
    g_autofree char *escaped = drv_key_escape(key);

    g_string_append_printf(text, "%s\n", escaped);
}

char *drv_subset_digest(const DrvSubset *self)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0; i < self->ranges->len; i++) {
        append_key(text, g_array_index(self->ranges, DrvKeyRange, i).start);
        append_key(text, g_array_index(self->ranges, DrvKeyRange, i).end);
    }
    g_string_append_c(text, '\t');
    for (guint i = 0; self->families && i < self->families->len; i++)
        append_key(text, drv_slice_of_bytes(self->families->pdata[i]));

    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
    return g_strndup(digest, 16);
}
