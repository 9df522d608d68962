#include "hbase/client/table.h"

#include "hbase/client/region_scan.h"
#include "hbase/client/registry.h"

#define DEFAULT_NAMESPACE "default"
#define SYSTEM_NAMESPACE "hbase"
#define META_REGION "hbase:meta,,1"
#define MAX_NAME 255 /* each half is a directory's name in HBase itself */

static gboolean is_word(const char *text, const char *punctuation)
{
    if (!*text || strlen(text) > MAX_NAME || !g_utf8_validate(text, -1, NULL) || *text == '.' || *text == '-')
        return FALSE;
    for (; *text; text = g_utf8_next_char(text)) {
        if (!g_unichar_isalnum(g_utf8_get_char(text)) && !strchr(punctuation, *text))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_table_is_namespace(const char *text)
{
    return is_word(text, "_");
}

char *drv_table_namespace(const char *name)
{
    const char *colon = strchr(name, ':');

    return colon ? g_strndup(name, colon - name) : g_strdup(DEFAULT_NAMESPACE);
}

const char *drv_table_qualifier(const char *name)
{
    const char *colon = strchr(name, ':');

    return colon ? colon + 1 : name;
}

char *drv_table_name_join(const char *space, const char *qualifier)
{
    if (!drv_table_is_namespace(space) || !is_word(qualifier, "_-."))
        return NULL;
    return g_str_equal(space, DEFAULT_NAMESPACE) ? g_strdup(qualifier) : g_strconcat(space, ":", qualifier, NULL);
}

char *drv_table_name_parse(const char *text, GError **error)
{
    g_autofree char *space = drv_table_namespace(text);
    char *name = drv_table_name_join(space, drv_table_qualifier(text));

    if (!name)
        drv_error_set(error, DRV_ERROR_USAGE, "\"%s\" is not a table's name", text);
    return name;
}

Hbase__Table drv_table_name_to_message(const char *name)
{
    const char *qualifier = drv_table_qualifier(name);
    Hbase__Table table = HBASE__TABLE__INIT;

    table.space = drv_slice_to_field(qualifier == name ? drv_slice_of_text(DEFAULT_NAMESPACE)
                                                       : (DrvSlice){(const guint8 *)name, qualifier - 1 - name});
    table.name = drv_slice_to_field(drv_slice_of_text(qualifier));
    return table;
}

DrvHbaseTable *drv_hbase_table_new(DrvHbase *hbase, const char *name)
{
    DrvHbaseTable *self = g_new0(DrvHbaseTable, 1);

    self->hbase = hbase;
    self->name = g_strdup(name);
    return self;
}

void drv_hbase_table_free(DrvHbaseTable *self)
{
    g_clear_pointer(&self->regions, g_ptr_array_unref);
    g_free(self->name);
    g_free(self);
}

static void region_free(gpointer data)
{
    DrvRegion *region = data;

    g_bytes_unref(region->name);
    g_bytes_unref(region->start);
    g_bytes_unref(region->end);
    g_free(region->address);
    g_free(region);
}

static gboolean add_region(GPtrArray *regions, const DrvCell *cell, GError **error)
{
    if (cell->value.length == 0)
        return TRUE;
    DRV_AUTO_MESSAGE Hbase__Region *info = drv_hbase_unpack_stored(&hbase__region__descriptor, cell->value, error);
    if (info && !info->is_offline && !info->is_split && info->replica == 0) {
        DrvRegion region = {g_bytes_new(cell->row.data, cell->row.length),
                            g_bytes_new(info->start.data, info->start.len), g_bytes_new(info->end.data, info->end.len),
                            NULL};
        g_ptr_array_add(regions, g_memdup2(&region, sizeof region));
    }
    return info != NULL;
}

/* Within a row of hbase:meta, the region comes before its server. */
static gboolean read_meta_cell(GPtrArray *regions, const DrvCell *cell, GError **error)
{
    DrvRegion *last = regions->len > 0 ? regions->pdata[regions->len - 1] : NULL;

    if (drv_slice_equal(cell->qualifier, drv_slice_of_text("regioninfo")))
        return add_region(regions, cell, error);
    if (drv_slice_equal(cell->qualifier, drv_slice_of_text("server")) && cell->value.length > 0 && last &&
        !last->address && drv_slice_equal(cell->row, drv_slice_of_bytes(last->name)))
        last->address = g_strndup((const char *)cell->value.data, cell->value.length);
    return TRUE;
}

static DrvRegionScan *open_meta(DrvHbase *hbase, DrvKeyRange range, gboolean omits_values, GError **error)
{
    g_autofree char *address = drv_hbase_find_meta(hbase, error);
    g_autoptr(GPtrArray) families = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);

    if (!address)
        return NULL;
    g_ptr_array_add(families, g_bytes_new_static("info", strlen("info")));
    return drv_region_scan_open(hbase, address, drv_slice_of_text(META_REGION),
                                &(DrvQuery){.families = families, .omits_values = omits_values}, range, error);
}

/* A region's name is its table's, a comma, and more. */
static gboolean add_table_name(GPtrArray *names, DrvSlice region, GError **error)
{
    g_autofree char *text = g_strndup((const char *)region.data, region.length);

    text[strcspn(text, ",")] = '\0';
    if (g_str_has_prefix(text, SYSTEM_NAMESPACE ":") ||
        (names->len > 0 && g_str_equal(text, names->pdata[names->len - 1])))
        return TRUE;
    char *name = drv_table_name_parse(text, NULL);
    if (!name)
        return drv_fail(error, DRV_ERROR_MALFORMED, "hbase:meta lists a table with the invalid name %s", text);
    g_ptr_array_add(names, name);
    return TRUE;
}

static GPtrArray *scan_table_names(DrvHbase *hbase, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(DrvRegionScan) scan = open_meta(hbase, (DrvKeyRange){0}, TRUE, error);

    for (DrvCell cell; scan;) {
        DrvScanStep step = drv_region_scan_next(scan, &cell, error);
        if (step == DRV_SCAN_END)
            return g_steal_pointer(&names);
        if (step == DRV_SCAN_FAILED)
            break;
        if (drv_slice_equal(cell.qualifier, drv_slice_of_text("regioninfo")) && !add_table_name(names, cell.row, error))
            break;
    }
    return NULL;
}

int drv_table_names_compare(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *drv_hbase_list_all_tables(DrvHbase *hbase, GError **error)
{
    DrvRetry retry = hbase->retry;
    g_autoptr(GError) local = NULL;

    do {
        GPtrArray *names = scan_table_names(hbase, &local);
        if (names) {
            g_ptr_array_sort(names, drv_table_names_compare);
            return names;
        }
    } while (drv_hbase_again(&retry, &local));
    g_propagate_prefixed_error(error, g_steal_pointer(&local), "cannot list the tables: ");
    return NULL;
}

static gboolean scan_meta(DrvHbaseTable *self, GPtrArray *regions, GError **error)
{
    g_autofree char *start = g_strconcat(self->name, ",,", NULL);
    g_autofree char *end = g_strconcat(self->name, " ,,", NULL);
    g_autoptr(DrvRegionScan) scan =
        open_meta(self->hbase, (DrvKeyRange){drv_slice_of_text(start), drv_slice_of_text(end)}, FALSE, error);

    for (DrvCell cell; scan;) {
        DrvScanStep step = drv_region_scan_next(scan, &cell, error);
        if (step == DRV_SCAN_END)
            return TRUE;
        if (step == DRV_SCAN_FAILED || !read_meta_cell(regions, &cell, error))
            break;
    }
    return FALSE;
}

/* hbase:meta is not read at one instant, so a split or a merge can show as a hole or an overlap. */
static gboolean check_tiling(const DrvHbaseTable *self, const GPtrArray *regions, GError **error)
{
    DrvSlice reached = {0};
    gboolean fits = regions->len > 0;

    for (guint i = 0; fits && i < regions->len; i++) {
        DrvKeyRange range = drv_region_range(regions->pdata[i]);
        fits = drv_slice_equal(range.start, reached) && drv_key_is_before(range.start, range.end) &&
               (range.end.length == 0) == (i + 1 == regions->len);
        reached = fits ? range.end : reached;
    }
    if (fits)
        return TRUE;
    g_autofree char *key = drv_key_describe(reached);
    return drv_fail(error, DRV_ERROR_TRANSIENT, "hbase:meta has a hole or an overlap in %s at row %s", self->name, key);
}

static GPtrArray *regions_once(DrvHbaseTable *self, GError **error)
{
    DRV_GUARD(&self->mutex);
    gint64 started = g_get_monotonic_time();

    if (!self->regions || (self->is_stale && started >= self->fresh_until)) {
        g_autoptr(GPtrArray) regions = g_ptr_array_new_with_free_func(region_free);
        if (!scan_meta(self, regions, error) || !check_tiling(self, regions, error))
            return NULL;
        g_clear_pointer(&self->regions, g_ptr_array_unref);
        self->regions = g_steal_pointer(&regions);
        self->is_stale = FALSE;
        /* However many regions the table has, looking them up takes at most half of the time. */
        self->fresh_until = 2 * g_get_monotonic_time() - started;
    }
    return g_ptr_array_ref(self->regions);
}

GPtrArray *drv_hbase_table_regions(DrvHbaseTable *self, gboolean retries, GError **error)
{
    DrvRetry retry = self->hbase->retry;
    g_autoptr(GError) local = NULL;

    do {
        GPtrArray *regions = regions_once(self, &local);
        if (regions)
            return regions;
    } while (retries && drv_hbase_again(&retry, &local));
    g_propagate_error(error, g_steal_pointer(&local));
    return NULL;
}

void drv_hbase_table_invalidate(DrvHbaseTable *self, const GPtrArray *regions)
{
    DRV_GUARD(&self->mutex);
    self->is_stale |= regions == self->regions;
}

const DrvRegion *drv_regions_find(const GPtrArray *regions, DrvSlice key, GError **error)
{
    guint low = 0, high = regions->len - 1;

    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (drv_key_is_before(key, drv_region_range(regions->pdata[middle]).end))
            high = middle;
        else
            low = middle + 1;
    }
    const DrvRegion *region = regions->pdata[low];
    if (region->address)
        return region;
    g_autofree char *name = drv_key_describe(drv_slice_of_bytes(region->name));
    drv_error_set(error, DRV_ERROR_TRANSIENT, "the region %s has no server", name);
    return NULL;
}
