#include "hive/formats/formats.h"

#include "base/path.h"
#include "hive/model/filesystem.h"
#include "table/files.h"

static gboolean mentions(const char *text, const char *word)
{
    return text && strcasestr(text, word);
}

static gboolean says(const DrvThrift *table, const char *key, const char *value)
{
    return g_ascii_strcasecmp(drv_table_parameter(table, key) ?: "", value) == 0;
}

DrvTableFormat drv_format_of(const DrvThrift *table)
{
    static const char provider[] = "spark.sql.sources.provider";
    const char *handler = drv_table_parameter(table, "storage_handler");

    if (!table || drv_table_kind(table) != DRV_TABLE_PLAIN)
        return DRV_FORMAT_NONE;
    if (says(table, provider, "delta") || says(table, "table_type", "delta") ||
        mentions(handler, "DeltaStorageHandler"))
        return DRV_FORMAT_DELTA;
    if (says(table, "table_type", "iceberg") || says(table, provider, "iceberg") || mentions(handler, "Iceberg"))
        return DRV_FORMAT_ICEBERG;
    if (mentions(drv_table_parameter(table, provider), "hudi") ||
        mentions(drv_sd_input_format(drv_table_sd(table)), ".hudi."))
        return DRV_FORMAT_HUDI;
    return DRV_FORMAT_NONE;
}

gboolean drv_format_locate(DrvHiveSide *side, const DrvThrift *table, DrvTablePlace *place, GError **error)
{
    *place = (DrvTablePlace){drv_format_of(table), .location = drv_table_location(table)};
    if (place->format == DRV_FORMAT_ICEBERG) /* a table of another catalog has none, and is only shown to Hive */
        place->metadata_location = drv_table_parameter(table, DRV_METADATA_LOCATION);
    place->directory.storage = drv_hive_side_locate(side, place->location ?: "", &place->directory.path, error);
    return place->directory.storage != NULL;
}

void drv_format_relocate(DrvThrift *copy, const char *old_location, const char *metadata_location)
{
    static const char *const paths[] = {"write.data.path", "write.metadata.path", "write.object-storage.path",
                                        "write.folder-storage.path"};

    for (gsize i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *below = drv_table_url_below(old_location, drv_table_parameter(copy, paths[i]) ?: "");
        g_autofree char *url = below ? drv_path_join(drv_table_location(copy), below) : NULL;
        if (url)
            drv_table_put(copy, paths[i], url);
    }
    drv_table_put(copy, "previous_" DRV_METADATA_LOCATION, NULL);
    if (drv_table_parameter(copy, DRV_METADATA_LOCATION))
        drv_table_put(copy, DRV_METADATA_LOCATION, metadata_location);
}

gboolean drv_format_expect_movable(const DrvHiveJob *job, const DrvThrift *table, GError **error)
{
    DrvTableFormat format = drv_format_of(table);
    const char *catalog = drv_table_parameter(table, "iceberg.catalog");

    if (job->selections)
        return drv_hive_refuse(error, "migrate the whole table", "--partition cannot divide a table in %s's format",
                               drv_table_format_name(format));
    if (format != DRV_FORMAT_ICEBERG)
        return TRUE;
    if (!drv_table_parameter(table, DRV_METADATA_LOCATION) && g_strcmp0(catalog, "location_based_table") != 0)
        return drv_hive_refuse(error, "move it with drover table copy, and register it in its catalog",
                               "it is an Iceberg table without a metadata_location, so another catalog has it");
    if (job->is_metadata_only)
        return drv_hive_refuse(error,
                               "migrate it without --metadata-only; data files that are there are not copied again",
                               "it is an Iceberg table, whose metadata files must be rewritten");
    return TRUE;
}
