/* The records of manifest lists, manifests, and position deletes in Avro. */
#include "table/iceberg/iceberg.h"

#define STATUS_DELETED 2
#define CONTENT_POSITION_DELETES 1
#define CONTENT_EQUALITY_DELETES 2
#define FILE_PATH_ID 2147483546 /* of the column in position deletes */

enum { LIST_PATH, LIST_LENGTH, LIST_KEY, LIST_FIELDS };
static const char *const list_names[] = {"manifest_path", "manifest_length", "key_metadata", NULL};

enum { CONTENT, PATH, FORMAT, SIZE, KEY, COLUMN_SIZES, LOWER, UPPER, SPLIT_OFFSETS, REFERENCED, FILE_FIELDS };
static const char *const file_names[] = {"content",
                                         "file_path",
                                         "file_format",
                                         "file_size_in_bytes",
                                         "key_metadata",
                                         "column_sizes",
                                         "lower_bounds",
                                         "upper_bounds",
                                         "split_offsets",
                                         "referenced_data_file",
                                         NULL};

gboolean drv_iceberg_add(DrvTableState *state, const char *url, DrvTableItem item, GError **error)
{
    if (!url)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the path of a file is missing");
    g_autofree char *path = drv_table_url_below(state->location, url);
    if (!path)
        return drv_table_refuse(error, "rewrite its data files into its location, and expire the older snapshots",
                                "it has a file outside its location %s: %s", state->location, url);
    item.path = path;
    return drv_table_state_add(state, item, error);
}

gboolean drv_iceberg_scan_list(DrvAvroValue record, G_GNUC_UNUSED DrvAvroEdits *edits, gpointer state, GError **error)
{
    DrvAvroValue fields[LIST_FIELDS];

    drv_avro_get_fields(record, list_names, fields);
    if (!drv_avro_is_null(fields[LIST_KEY]))
        return drv_iceberg_refuse_encryption(error);
    g_autofree char *url = drv_avro_get_text(fields[LIST_PATH]);
    return drv_iceberg_add(state, url, (DrvTableItem){.stage = DRV_STAGE_MANIFESTS, .kind = DRV_ITEM_AVRO}, error);
}

/* Returns the entry's status. */
static gint64 get_file(DrvAvroValue entry, DrvAvroValue fields[FILE_FIELDS])
{
    DrvAvroValue outer[2];

    drv_avro_get_fields(entry, (const char *const[]){"status", "data_file", NULL}, outer);
    drv_avro_get_fields(outer[1], file_names, fields);
    return drv_avro_get_long(outer[0], 0);
}

static gboolean find_delete_kind(DrvAvroValue format, DrvItemKind *kind, GError **error)
{
    static const char *const names[] = {
        [DRV_ITEM_AVRO] = "avro", [DRV_ITEM_PARQUET] = "parquet", [DRV_ITEM_ORC] = "orc"};
    g_autofree char *name = drv_avro_get_text(format);

    for (*kind = DRV_ITEM_AVRO; name && *kind <= DRV_ITEM_ORC; (*kind)++) {
        if (g_ascii_strcasecmp(name, names[*kind]) == 0)
            return TRUE;
    }
    return drv_table_refuse(error, "compact the table, and expire the older snapshots",
                            "it has position deletes in the format %s", name ?: "null");
}

/* A file that a snapshot deletes is needed only if an earlier one is still there, which then names it too. */
gboolean drv_iceberg_scan_manifest(DrvAvroValue record, G_GNUC_UNUSED DrvAvroEdits *edits, gpointer state,
                                   GError **error)
{
    DrvAvroValue fields[FILE_FIELDS];

    if (get_file(record, fields) == STATUS_DELETED)
        return TRUE;
    gint64 content = drv_avro_get_long(fields[CONTENT], 0);
    DrvTableItem item = {.size = drv_avro_get_long(fields[SIZE], 0), .has_size = TRUE};
    if (!drv_avro_is_null(fields[KEY]))
        return drv_iceberg_refuse_encryption(error);
    if (content < 0 || content > CONTENT_EQUALITY_DELETES)
        return drv_table_refuse(error, "use a later release of drover",
                                "it has a file with the unknown content %" G_GINT64_FORMAT, content);
    if (content == CONTENT_POSITION_DELETES) {
        item.stage = DRV_STAGE_POSITION_DELETES;
        if (!find_delete_kind(fields[FORMAT], &item.kind, error))
            return FALSE;
    }
    g_autofree char *url = drv_avro_get_text(fields[PATH]);
    return drv_iceberg_add(state, url, item, error);
}

/* What lies outside the table can only be a file that no snapshot has any more, and stays as it is. */
static void relocate(const DrvTableCopy *copy, DrvAvroEdits *edits, DrvAvroValue value)
{
    g_autofree char *url = drv_avro_get_text(value), *mapped = url ? drv_table_copy_map(url, copy) : NULL;

    if (mapped)
        drv_avro_set_text(edits, value, mapped);
}

static gboolean resize(DrvTableCopy *copy, DrvAvroEdits *edits, DrvAvroValue url_value, DrvAvroValue size_value,
                       GError **error)
{
    g_autofree char *url = drv_avro_get_text(url_value);
    g_autofree char *path = url ? drv_table_url_below(copy->source->location, url) : NULL;
    gint64 size = drv_avro_get_long(size_value, 0);

    if (path && !drv_table_copy_get_size(copy, path, &size, error))
        return FALSE;
    drv_avro_set_long(edits, size_value, size);
    return TRUE;
}

gboolean drv_iceberg_relocate_list(DrvAvroValue record, DrvAvroEdits *edits, gpointer copy, GError **error)
{
    DrvAvroValue fields[LIST_FIELDS];

    drv_avro_get_fields(record, list_names, fields);
    relocate(copy, edits, fields[LIST_PATH]);
    return resize(copy, edits, fields[LIST_PATH], fields[LIST_LENGTH], error);
}

static gboolean is_path_bound(DrvAvroValue item, DrvAvroValue *bound)
{
    DrvAvroValue fields[2];

    drv_avro_get_fields(item, (const char *const[]){"key", "value", NULL}, fields);
    *bound = fields[1];
    return drv_avro_get_long(fields[0], 0) == FILE_PATH_ID;
}

static char *get_path_bound(DrvAvroValue bounds)
{
    g_autoptr(GArray) items = drv_avro_get_items(bounds);
    DrvAvroValue bound;

    for (guint i = 0; i < items->len; i++) {
        if (is_path_bound(g_array_index(items, DrvAvroValue, i), &bound))
            return drv_avro_get_text(bound);
    }
    return NULL;
}

/* Without a text, the bound is dropped. */
static void set_path_bound(DrvAvroEdits *edits, DrvAvroValue bounds, const char *text)
{
    g_autoptr(GArray) items = drv_avro_get_items(bounds);
    g_autoptr(DrvAvroEdits) inner = drv_avro_edits_new();
    g_autoptr(GByteArray) kept = g_byte_array_new();
    guint count = 0;

    for (guint i = 0; i < items->len; i++) {
        DrvAvroValue item = g_array_index(items, DrvAvroValue, i), bound;
        gboolean is_path = is_path_bound(item, &bound);
        if (is_path && !text)
            continue;
        if (is_path)
            drv_avro_set_text(inner, bound, text);
        drv_avro_edits_apply(inner, item, kept);
        count++;
    }
    drv_avro_set_items(edits, bounds, count, kept);
}

/* The part of a URL that the destination's location replaces. NULL if more than a prefix changes. */
static char *replaced_prefix(const DrvTableCopy *copy, const char *url)
{
    g_autofree char *path = url ? drv_table_url_below(copy->source->location, url) : NULL;

    return path && *path && g_str_has_suffix(url, path) ? g_strndup(url, strlen(url) - strlen(path)) : NULL;
}

/* Readers skip a delete file by these bounds. They hold for the new paths only if all old ones between them have one
 * prefix; a bound that was cut short, say, does not show that. */
static void relocate_bounds(const DrvTableCopy *copy, DrvAvroEdits *edits, const DrvAvroValue fields[FILE_FIELDS])
{
    g_autofree char *lower = get_path_bound(fields[LOWER]), *upper = get_path_bound(fields[UPPER]);
    g_autofree char *lower_prefix = replaced_prefix(copy, lower), *upper_prefix = replaced_prefix(copy, upper);
    gboolean hold = lower_prefix && g_strcmp0(lower_prefix, upper_prefix) == 0;
    g_autofree char *new_lower = hold ? drv_table_copy_map(lower, copy) : NULL;
    g_autofree char *new_upper = hold ? drv_table_copy_map(upper, copy) : NULL;

    set_path_bound(edits, fields[LOWER], new_lower);
    set_path_bound(edits, fields[UPPER], new_upper);
}

gboolean drv_iceberg_relocate_manifest(DrvAvroValue record, DrvAvroEdits *edits, gpointer copy, GError **error)
{
    DrvAvroValue fields[FILE_FIELDS];

    get_file(record, fields);
    relocate(copy, edits, fields[PATH]);
    relocate(copy, edits, fields[REFERENCED]);
    if (drv_avro_get_long(fields[CONTENT], 0) != CONTENT_POSITION_DELETES)
        return TRUE;
    relocate_bounds(copy, edits, fields);
    drv_avro_set_null(edits, fields[COLUMN_SIZES]); /* both describe the old file's layout */
    drv_avro_set_null(edits, fields[SPLIT_OFFSETS]);
    return resize(copy, edits, fields[PATH], fields[SIZE], error);
}

gboolean drv_iceberg_relocate_deletes(DrvAvroValue record, DrvAvroEdits *edits, gpointer copy, GError **error)
{
    DrvAvroValue path;

    drv_avro_get_fields(record, (const char *const[]){"file_path", NULL}, &path);
    relocate(copy, edits, path);
    return path.type || drv_fail(error, DRV_ERROR_MALFORMED, "it has no column file_path");
}
