/* The JSON file at the root of an Iceberg table. */
#include "table/iceberg/iceberg.h"

#include "base/units.h"

#define MAX_METADATA (256 * DRV_MIB)

static const char *const statistics_lists[] = {"statistics", "partition-statistics"};
static const char *const path_properties[] = {"write.data.path", "write.metadata.path", "write.object-storage.path",
                                              "write.folder-storage.path", NULL};

static gboolean gather(const guint8 *bytes, gsize length, gpointer data, GError **error)
{
    GByteArray *text = data;

    if (text->len + length > MAX_METADATA)
        return drv_fail(error, DRV_ERROR_MALFORMED, "it is larger than 256 MiB");
    g_byte_array_append(text, bytes, length);
    return TRUE;
}

static GBytes *expand(GBytes *bytes, GError **error)
{
    gsize size = 0;
    const guint8 *start = g_bytes_get_data(bytes, &size);

    if (size > MAX_METADATA)
        return drv_fail_null(error, DRV_ERROR_MALFORMED, "it is larger than 256 MiB");
    if (size < 2 || start[0] != 0x1f || start[1] != 0x8b)
        return g_bytes_ref(bytes);
    g_autoptr(GByteArray) text = g_byte_array_new();
    g_autoptr(DrvCoder) decoder = drv_decoder_new(drv_codec_by_name("gzip"), gather, text, error);
    if (!decoder || !drv_coder_write(decoder, start, size, error) || !drv_coder_finish(decoder, error))
        return NULL;
    return g_bytes_new(text->data, text->len);
}

static gboolean expect_known(const json_t *metadata, GError **error)
{
    gint64 version = drv_json_get_number(metadata, "format-version");
    const json_t *snapshots = json_object_get(metadata, "snapshots");

    if (version < 1 || !drv_json_get_text(metadata, "location"))
        return drv_fail(error, DRV_ERROR_MALFORMED, "it lacks a format-version or a location");
    if (snapshots && !json_is_array(snapshots) && !json_is_null(snapshots))
        return drv_fail(error, DRV_ERROR_MALFORMED, "its snapshots are not a list");
    if (json_object_get(metadata, "view-uuid"))
        return drv_table_refuse(error, "create it on the target", "it is an Iceberg view");
    if (version > 2)
        return drv_table_refuse(error, "use Iceberg's rewrite_table_path",
                                "it has Iceberg's format version %" G_GINT64_FORMAT ", and drover knows 1 and 2",
                                version);
    if (json_array_size(json_object_get(metadata, "encryption-keys")) > 0 ||
        json_object_get(json_object_get(metadata, "properties"), "encryption.key-id"))
        return drv_iceberg_refuse_encryption(error);
    return TRUE;
}

json_t *drv_iceberg_metadata_parse(GBytes *bytes, GError **error)
{
    g_autoptr(GBytes) text = expand(bytes, error);
    json_error_t problem;

    if (!text)
        return NULL;
    g_autoptr(json_t) metadata =
        json_loadb(g_bytes_get_data(text, NULL) ?: "", g_bytes_get_size(text), JSON_ALLOW_NUL, &problem);
    if (!metadata)
        return drv_fail_null(error, DRV_ERROR_MALFORMED, "it is not JSON: %s", problem.text);
    return expect_known(metadata, error) ? g_steal_pointer(&metadata) : NULL;
}

/* The first writers of version 1 listed the manifests in the snapshot itself. */
static gboolean scan_snapshot(DrvTableState *state, const json_t *snapshot, GError **error)
{
    const json_t *manifests = json_object_get(snapshot, "manifests");
    const char *list = drv_json_get_text(snapshot, "manifest-list");
    DrvTableItem item = {.stage = DRV_STAGE_MANIFEST_LISTS, .kind = DRV_ITEM_AVRO};

    if (list || !json_is_array(manifests))
        return drv_iceberg_add(state, list, item, error);
    item.stage = DRV_STAGE_MANIFESTS;
    for (gsize i = 0; i < json_array_size(manifests); i++) {
        if (!drv_iceberg_add(state, json_string_value(json_array_get(manifests, i)), item, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean scan_statistics(DrvTableState *state, const json_t *files, GError **error)
{
    for (gsize i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        const DrvTableItem item = {.size = drv_json_get_number(file, "file-size-in-bytes"), .has_size = TRUE};
        if (!drv_iceberg_add(state, drv_json_get_text(file, "statistics-path"), item, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean check_properties(const DrvTableState *state, const json_t *properties, GError **error)
{
    for (const char *const *key = path_properties; *key; key++) {
        const char *url = drv_json_get_text(properties, *key);
        g_autofree char *path = url ? drv_table_url_below(state->location, url) : NULL;
        if (url && !path)
            return drv_table_refuse(error, "unset that property, and rewrite the files that lie there",
                                    "its property %s is %s, outside its location", *key, url);
    }
    return TRUE;
}

gboolean drv_iceberg_metadata_scan(DrvTableState *state, json_t *metadata, GError **error)
{
    const json_t *snapshots = json_object_get(metadata, "snapshots");

    if (!check_properties(state, json_object_get(metadata, "properties"), error))
        return FALSE;
    for (gsize i = 0; i < json_array_size(snapshots); i++) {
        if (!scan_snapshot(state, json_array_get(snapshots, i), error))
            return FALSE;
    }
    for (gsize i = 0; i < G_N_ELEMENTS(statistics_lists); i++) {
        if (!scan_statistics(state, json_object_get(metadata, statistics_lists[i]), error))
            return FALSE;
    }
    return TRUE;
}

static void relocate(const DrvTableCopy *copy, json_t *text)
{
    g_autofree char *url = json_is_string(text) ? drv_table_copy_map(json_string_value(text), copy) : NULL;

    if (url)
        json_string_set(text, url);
}

static void relocate_each(const DrvTableCopy *copy, const json_t *objects, const char *key)
{
    for (gsize i = 0; i < json_array_size(objects); i++)
        relocate(copy, json_object_get(json_array_get(objects, i), key));
}

/* The log of earlier metadata files is emptied, since those do not travel. Time travel goes by the snapshots. */
void drv_iceberg_metadata_relocate(const DrvTableCopy *copy, json_t *metadata)
{
    const json_t *snapshots = json_object_get(metadata, "snapshots");

    relocate(copy, json_object_get(metadata, "location"));
    for (const char *const *key = path_properties; *key; key++)
        relocate(copy, json_object_get(json_object_get(metadata, "properties"), *key));
    relocate_each(copy, snapshots, "manifest-list");
    for (gsize i = 0; i < json_array_size(snapshots); i++) {
        const json_t *manifests = json_object_get(json_array_get(snapshots, i), "manifests");
        for (gsize j = 0; j < json_array_size(manifests); j++)
            relocate(copy, json_array_get(manifests, j));
    }
    for (gsize i = 0; i < G_N_ELEMENTS(statistics_lists); i++)
        relocate_each(copy, json_object_get(metadata, statistics_lists[i]), "statistics-path");
    json_object_set_new(metadata, "metadata-log", json_array());
    json_object_set_new(metadata, DRV_ICEBERG_COPY_KEY, json_integer(1));
}
