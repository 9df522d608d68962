#include "hive/model/definition.h"

#include "hive/model/filesystem.h"

#define ACCURATE "COLUMN_STATS_ACCURATE"
#define FORMAT_KEY "SerDe parameter serialization.format"
#define SPARK_PATH "path" /* the SerDe parameter in which Spark has the location */
#define SPARK_PROVIDER "spark.sql.sources.provider"
#define FLATTENED "drover.flattened"
#define PLACEHOLDER "-__PLACEHOLDER__"

static const char *const statistics[] = {ACCURATE,
                                         "numRows",
                                         "rawDataSize",
                                         "numFiles",
                                         "numFilesErasureCoded",
                                         "totalSize",
                                         "spark.sql.statistics.*",
                                         "STATS_GENERATED*",
                                         NULL};

/* Parameters that describe one cluster's copy, and stay there. */
static const char *const local[] = {
    "transient_lastDdlTime",  "last_modified_*", "repl.*", "hive.repl.*", "drover.*", "impala.*",
    "TRANSLATED_TO_EXTERNAL", "SOFT_DELETE",     NULL};

/* Parameters that travel, but that the shape covers, or that a faithful copy may have otherwise. */
static const char *const adapted[] = {"EXTERNAL",           "external.table.purge", "no_auto_compaction",
                                      "transactional",      "bucketing_version",    "transactional_properties",
                                      "*metadata_location", "write.*.path",         NULL};

static gboolean is_among(const char *key, const char *const *patterns)
{
    while (*patterns && !g_pattern_match_simple(*patterns, key))
        patterns++;
    return *patterns != NULL;
}

const char *drv_table_parameter(const DrvThrift *table, const char *key)
{
    g_autofree char *upper = g_ascii_strup(key, -1);

    return drv_thrift_lookup(drv_table_parameters(table), key) ?: drv_thrift_lookup(drv_table_parameters(table), upper);
}

static gboolean says(const DrvThrift *table, const char *key, const char *value)
{
    return g_ascii_strcasecmp(drv_table_parameter(table, key) ?: "", value) == 0;
}

static gboolean has_type(const DrvThrift *table, const char *type)
{
    return g_strcmp0(drv_table_type(table), type) == 0;
}

DrvTableKind drv_table_kind(const DrvThrift *table)
{
    if (has_type(table, "VIRTUAL_VIEW"))
        return DRV_TABLE_VIEW;
    if (!says(table, "transactional", "true"))
        return DRV_TABLE_PLAIN;
    return says(table, "transactional_properties", "insert_only") ? DRV_TABLE_INSERT_ONLY : DRV_TABLE_ACID;
}

const char *drv_kind_name(DrvTableKind kind)
{
    static const char *const names[] = {"non-transactional table", "full ACID table", "insert-only table", "view"};

    return names[kind];
}

gboolean drv_table_is_external(const DrvThrift *table)
{
    return has_type(table, "EXTERNAL_TABLE") || says(table, "external", "true");
}

/* Spark takes the key in any letter case. Gives it as it is spelt here, or NULL. */
static const char *path_key(const DrvThrift *sd)
{
    const DrvThrift *map = drv_serde_parameters(drv_sd_serde(sd));

    for (guint i = 0; i + 1 < drv_thrift_count(map); i += 2) {
        if (g_ascii_strcasecmp(drv_thrift_text_at(map, i), SPARK_PATH) == 0)
            return drv_thrift_text_at(map, i);
    }
    return NULL;
}

static const char *path_of(const DrvThrift *sd)
{
    return path_key(sd) ? drv_thrift_lookup(drv_serde_parameters(drv_sd_serde(sd)), path_key(sd)) : NULL;
}

/* To another SerDe, a parameter of this name may mean something else. */
static gboolean has_path(const DrvThrift *sd)
{
    const char *path = path_of(sd);

    return path && (*path == '/' || strstr(path, ":/"));
}

const char *drv_table_path(const DrvThrift *table)
{
    return has_path(drv_table_sd(table)) ? path_of(drv_table_sd(table)) : NULL;
}

gboolean drv_table_has_placeholder(const DrvThrift *table)
{
    return g_str_has_suffix(drv_table_stated_location(table) ?: "", PLACEHOLDER);
}

const char *drv_table_location(const DrvThrift *table)
{
    gboolean is_sparks = drv_table_parameter(table, SPARK_PROVIDER) || drv_table_has_placeholder(table);

    if (is_sparks && drv_table_path(table) && drv_table_kind(table) == DRV_TABLE_PLAIN)
        return drv_table_path(table);
    return drv_table_stated_location(table);
}

guint drv_table_key_count(const DrvThrift *table)
{
    return drv_thrift_count(drv_table_keys(table));
}

gboolean drv_storage_is_symlinked(const DrvThrift *sd)
{
    return strstr(drv_sd_input_format(sd) ?: "", "SymlinkTextInputFormat") != NULL;
}

gboolean drv_refuse_symlinks(GError **error)
{
    return drv_hive_refuse(error, "copy its rows into a table that has its own files, and migrate that",
                           "it has SymlinkTextInputFormat, so its files only name the data, which would stay behind");
}

gboolean drv_partition_has_statistics(const DrvThrift *partition)
{
    const DrvThrift *parameters = drv_partition_parameters(partition);

    return drv_thrift_lookup(parameters, ACCURATE) || drv_thrift_lookup(parameters, "numRows");
}

gboolean drv_partition_had_files(const DrvThrift *partition)
{
    return g_ascii_strtoll(drv_thrift_lookup(drv_partition_parameters(partition), "numFiles") ?: "0", NULL, 10) > 0;
}

gboolean drv_table_expect_supported(const DrvThrift *table, GError **error)
{
    if (has_type(table, "MATERIALIZED_VIEW"))
        return drv_hive_refuse(error, "create it on the target, where it is built from the migrated tables",
                               "it is a materialized view");
    const char *handler = drv_table_parameter(table, "storage_handler");
    if (handler && !strstr(handler, "Iceberg") && !strstr(handler, "DeltaStorageHandler"))
        return drv_hive_refuse(error, "move its data with that system's tools, and create the table on the target",
                               "the storage handler %s keeps its rows", handler);
    if (drv_table_has_placeholder(table) && !has_path(drv_table_sd(table)))
        return drv_hive_refuse(error, "create it on the target with Spark",
                               "Spark reads its rows from the provider %s, and not from a path",
                               drv_table_parameter(table, SPARK_PROVIDER) ?: "that it names");
    if (drv_storage_is_symlinked(drv_table_sd(table)))
        return drv_refuse_symlinks(error);
    if (drv_table_kind(table) == DRV_TABLE_VIEW && drv_table_key_count(table) > 0)
        return drv_hive_refuse(error, "create it on the target", "it is a partitioned view");
    if (drv_sd_is_list_bucketed(drv_table_sd(table)))
        return drv_hive_refuse(error, "copy its rows into a table without STORED AS DIRECTORIES, and migrate that",
                               "it is list-bucketed");
    return TRUE;
}

static void drop_parameters(DrvThrift *map, const char *const *patterns)
{
    for (guint i = map && map->type == DRV_THRIFT_MAP ? drv_thrift_count(map) : 0; i > 0; i -= 2) {
        if (is_among(drv_thrift_text_at(map, i - 2), patterns))
            g_ptr_array_remove_range(map->items, i - 2, 2);
    }
}

gboolean drv_hive_clear_statistics(DrvThrift *parameters)
{
    gboolean were_accurate = drv_thrift_lookup(parameters, ACCURATE) != NULL;

    drop_parameters(parameters, statistics);
    return were_accurate;
}

static void translate(DrvThrift *parameters, DrvThrift *sd, const char *location)
{
    drop_parameters(parameters, statistics);
    drop_parameters(parameters, local);
    drv_sd_set_location(sd, location);
    if (has_path(sd))
        drv_serde_put(drv_sd_serde(sd), path_key(sd), location);
}

DrvThrift *drv_table_translate(const DrvThrift *table, const char *database, const char *name, const char *location)
{
    DrvThrift *copy = drv_table_copy_as(table, database, name);

    translate(drv_table_parameters(copy), drv_table_sd(copy), location);
    /* Hive cannot read such a table's files, and so is kept away from them on the target too. */
    if (location && drv_table_has_placeholder(table)) {
        g_autofree char *placeholder = g_strconcat(location, PLACEHOLDER, NULL);
        drv_sd_set_location(drv_table_sd(copy), placeholder);
    }
    return copy;
}

DrvThrift *drv_partition_translate(const DrvThrift *partition, const DrvThrift *target_table, const char *location)
{
    DrvThrift *copy = drv_partition_copy_into(partition, target_table);

    translate(drv_partition_parameters(copy), drv_partition_sd(copy), location);
    return copy;
}

void drv_table_make_external(DrvThrift *table, gboolean purges)
{
    drv_table_set_type(table, "EXTERNAL_TABLE");
    drv_table_put(table, "EXTERNAL", "TRUE");
    drv_table_put(table, "external.table.purge", purges ? "TRUE" : NULL);
}

char *drv_table_origin(const DrvThrift *table, guint64 metastore)
{
    guint64 own =
        drv_hive_hash("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT, drv_table_create_time(table), drv_table_id(table));

    return g_strdup_printf("%016" G_GINT64_MODIFIER "x:%016" G_GINT64_MODIFIER "x", metastore, own);
}

void drv_table_flatten(DrvThrift *table)
{
    static const char *const of_transactions[] = {"transactional*",     "TRANSACTIONAL*", "no_auto_compaction",
                                                  "NO_AUTO_COMPACTION", "compactor*",     NULL};

    drv_table_put(table, FLATTENED, drv_table_kind(table) == DRV_TABLE_ACID ? "full" : "insert_only");
    drop_parameters(drv_table_parameters(table), of_transactions);
    drv_table_forget_buckets(table);
    drv_table_make_external(table, TRUE);
}

gboolean drv_table_is_flattened(const DrvThrift *table)
{
    return drv_table_parameter(table, FLATTENED) != NULL;
}

DrvTableKind drv_table_stored_kind(const DrvThrift *table)
{
    if (!drv_table_is_flattened(table))
        return drv_table_kind(table);
    return says(table, FLATTENED, "full") ? DRV_TABLE_ACID : DRV_TABLE_INSERT_ONLY;
}

gboolean drv_parameter_is_statistic(const char *key)
{
    return is_among(key, statistics);
}

static void set(json_t *object, const char *key, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(key, -1);

    if (text && *text)
        json_object_set_new(object, valid, drv_json_text(text));
}

/* A list of names, or of structs with a name and a type or an order. */
static void set_list(json_t *object, const char *key, const DrvThrift *list)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0; i < drv_thrift_count(list); i++) {
        const DrvThrift *item = drv_thrift_at(list, i), *second = drv_column_type_or_order(item);
        const char *name = drv_thrift_text(item) ?: drv_column_name(item);
        g_string_append_printf(text, "%s%s", i ? ", " : "", name ?: "");
        if (second)
            g_string_append_printf(text, " %s", drv_thrift_text(second) ?: drv_thrift_number(second) ? "asc" : "desc");
    }
    set(object, key, text->str);
}

static void set_parameters(json_t *object, const char *prefix, const DrvThrift *map)
{
    for (guint i = 0; i < drv_thrift_count(map); i += 2) {
        const char *name = drv_thrift_text_at(map, i);
        g_autofree char *key = g_strconcat(prefix, name, NULL);
        if (!is_among(name, statistics) && !is_among(name, local) && !is_among(name, adapted))
            set(object, key, drv_thrift_text(drv_thrift_at(map, i + 1)));
    }
}

static json_t *describe_storage(const DrvThrift *sd)
{
    json_t *object = json_object();
    const DrvThrift *serde = drv_sd_serde(sd);
    gint64 buckets = drv_sd_buckets(sd);
    g_autofree char *count = buckets > 0 ? g_strdup_printf("%" G_GINT64_FORMAT, buckets) : NULL;

    set_list(object, "columns", drv_sd_columns(sd));
    set(object, "input format", drv_sd_input_format(sd));
    set(object, "output format", drv_sd_output_format(sd));
    set(object, "SerDe", drv_serde_library(serde));
    set(object, "buckets", count);
    set_list(object, "bucket columns", drv_sd_bucket_columns(sd));
    set_list(object, "sort columns", drv_sd_sort_columns(sd));
    return object;
}

static void set_serde_parameters(json_t *object, const DrvThrift *sd)
{
    set_parameters(object, "SerDe parameter ", drv_serde_parameters(drv_sd_serde(sd)));
    if (has_path(sd)) {
        g_autofree char *key = g_strconcat("SerDe parameter ", path_key(sd), NULL);
        json_object_del(object, key);
    }
    /* This is the default, which Hive 3 spells out and Hive 4 removes. */
    if (g_strcmp0(drv_json_get_text(object, FORMAT_KEY), "1") == 0)
        json_object_del(object, FORMAT_KEY);
}

json_t *drv_table_shape(const DrvThrift *table)
{
    json_t *object = describe_storage(drv_table_sd(table));

    set(object, "kind", drv_kind_name(drv_table_kind(table)));
    set_list(object, "partition keys", drv_table_keys(table));
    if (json_object_get(object, "buckets"))
        set(object, "bucketing version", drv_table_parameter(table, "bucketing_version") ?: "1");
    return object;
}

static void set_comments(json_t *object, const DrvThrift *columns)
{
    for (guint i = 0; i < drv_thrift_count(columns); i++) {
        const DrvThrift *column = drv_thrift_at(columns, i);
        g_autofree char *key = g_strconcat("comment on ", drv_column_name(column), NULL);
        set(object, key, drv_column_comment(column));
    }
}

json_t *drv_table_describe(const DrvThrift *table)
{
    json_t *object = drv_table_shape(table);
    const DrvThrift *sd = drv_table_sd(table);

    set_serde_parameters(object, sd);
    set_parameters(object, "parameter ", drv_table_parameters(table));
    set_comments(object, drv_sd_columns(sd));
    set_comments(object, drv_table_keys(table));
    set_list(object, "skewed columns", drv_skew_columns(drv_sd_skew(sd)));
    set(object, "query", drv_table_view_text(table));
    return object;
}

json_t *drv_table_describe_copy(const DrvThrift *table)
{
    json_t *object = drv_table_describe(table);
    g_autofree char *stated = drv_url_normalize(drv_table_stated_location(table));

    set(object, "location", stated);
    set(object, "SerDe parameter " SPARK_PATH, path_of(drv_table_sd(table)));
    set(object, "parameter no_auto_compaction", drv_table_parameter(table, "no_auto_compaction"));
    set(object, "table type", drv_table_is_external(table) ? "external" : "managed");
    return object;
}

guint64 drv_definition_hash(json_t *definition)
{
    g_autoptr(json_t) owned = definition;
    g_autofree char *text = json_dumps(owned, JSON_COMPACT | JSON_SORT_KEYS);

    return drv_hive_hash("%s", text);
}

json_t *drv_partition_describe(const DrvThrift *partition)
{
    json_t *object = describe_storage(drv_partition_sd(partition));

    set_serde_parameters(object, drv_partition_sd(partition));
    return object;
}

char *drv_definition_difference(json_t *source, json_t *target)
{
    g_autoptr(json_t) left = source, right = target, all = json_copy(source);

    json_object_update_missing(all, right);
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
        const char *key = json_object_iter_key(at);
        const char *a = drv_json_get_text(left, key), *b = drv_json_get_text(right, key);
        if (g_strcmp0(a, b) != 0)
            return g_strdup_printf("%s: %s on the source, %s on the target", key, a ?: "none", b ?: "none");
    }
    return NULL;
}
