#include "hive/migrate/statistics.h"

#include "hive/client/column_statistics.h"

#define ACCURATE "COLUMN_STATS_ACCURATE"
#define BASIC "BASIC_STATS"
#define COLUMNS "COLUMN_STATS"
#define SPARK "spark.sql.statistics."
#define COLUMNS_IN_A_CALL 2000 /* each may have a bit vector of some kilobytes */

/* A metastore counts files and bytes by itself. */
static gboolean needs_query(const char *key)
{
    return g_str_equal(key, "numRows") || g_str_equal(key, "rawDataSize") || g_str_has_prefix(key, SPARK);
}

static guint64 hash_numbers(const char *partition, const DrvThrift *parameters)
{
    guint64 sum = 0;

    for (guint i = 0; i + 1 < drv_thrift_count(parameters); i += 2) {
        const char *key = drv_thrift_text_at(parameters, i), *value = drv_thrift_text_at(parameters, i + 1);
        if (needs_query(key) && !g_str_equal(value, "0") && !g_str_equal(value, "-1"))
            sum += drv_hive_hash("%s %s %s", partition, key, value);
    }
    return sum;
}

/* As in {"BASIC_STATS":"true","COLUMN_STATS":{"id":"true"}}. Hive 1 has just "true". */
static json_t *read_marks(const DrvThrift *parameters)
{
    const char *text = drv_thrift_lookup(parameters, ACCURATE) ?: "";
    g_autoptr(json_t) marks = json_loads(text, 0, NULL);

    if (json_is_object(marks))
        return g_steal_pointer(&marks);
    return g_ascii_strcasecmp(text, "true") == 0 ? json_pack("{s:s}", BASIC, "true") : json_object();
}

static gboolean is_marked(const json_t *marks, const char *name)
{
    return g_strcmp0(drv_json_get_text(marks, name), "true") == 0;
}

guint64 drv_statistics_fingerprint(const char *partition, const DrvThrift *parameters)
{
    guint64 numbers = hash_numbers(partition, parameters);
    const char *marks = drv_thrift_lookup(parameters, ACCURATE) ?: "";

    return numbers + (numbers || strstr(marks, COLUMNS) ? drv_hive_hash("%s %s", partition, marks) : 0);
}

/* What is to be done for the table or for one partition. */
typedef struct {
    const char *spellings[2];
    DrvThrift *record;     /* the target's, with the new numbers */
    DrvThrift *parameters; /* in that */
    json_t *marks;
    GPtrArray *columns; /* the names of those to bring */
    gboolean is_changed;
} Update;

static void free_update(gpointer data)
{
    Update *self = data;

    drv_thrift_free(self->record);
    json_decref(self->marks);
    g_ptr_array_unref(self->columns);
    g_free(self);
}

typedef struct {
    const DrvStatisticsCopy *copy;
    DrvThrift *target;
    DrvPartitions partitions;
    gboolean has_moved_on; /* the source, so that its statistics are of other rows */
} Run;

/* Hive 3 keeps a timestamp's range as numbers, and Hive 4 in a form of its own. */
static void choose_columns(const Run *run, Update *update, const json_t *source)
{
    const DrvHiveJob *job = run->copy->job;
    const DrvThrift *columns = drv_sd_columns(drv_table_sd(run->target));
    gboolean are_alike =
        job->source.is_hive_4 == job->target.is_hive_4 && !drv_metastore_is_glue(job->target.metastore);

    for (guint i = 0; i < drv_thrift_count(columns); i++) {
        const DrvThrift *column = drv_thrift_at(columns, i);
        const char *name = drv_column_name(column) ?: "";
        if (!are_alike && g_str_has_prefix(drv_column_type(column) ?: "", "timestamp"))
            continue;
        if (is_marked(json_object_get(source, COLUMNS), name) &&
            !is_marked(json_object_get(update->marks, COLUMNS), name))
            g_ptr_array_add(update->columns, (gpointer)name);
    }
}

static void take_numbers(DrvThrift *parameters, const DrvThrift *source)
{
    for (guint i = drv_thrift_count(parameters); i >= 2; i -= 2) {
        if (needs_query(drv_thrift_text_at(parameters, i - 2)))
            g_ptr_array_remove_range(parameters->items, i - 2, 2);
    }
    for (guint i = 0; i + 1 < drv_thrift_count(source); i += 2) {
        const char *key = drv_thrift_text_at(source, i);
        if (drv_parameter_is_statistic(key) && !g_str_equal(key, ACCURATE))
            drv_thrift_map_put(parameters, key, drv_thrift_text_at(source, i + 1));
    }
}

typedef enum { STALE, ESTIMATE, COLUMNS_ACCURATE, ACCURATE_IF_MARKED } Trust;

/* Hive 3 does not keep the row count of a transactional table right, and Hive 4 would answer from it. Neither answers
 * from the statistics of an external table. */
static Trust judge(const Run *run, const DrvThrift *parameters, gint64 write_id, gint64 size)
{
    const DrvHiveSnapshot *snapshot = run->copy->snapshot;
    const char *stated = drv_thrift_lookup(parameters, "totalSize");

    if (snapshot) {
        gboolean is_committed = write_id <= 0 || drv_ids_committed(&snapshot->writes, write_id, write_id) > 0;
        return is_committed && !snapshot->writes.open ? COLUMNS_ACCURATE : ESTIMATE;
    }
    if (stated && size != DRV_SIZE_UNKNOWN)
        return g_ascii_strtoll(stated, NULL, 10) == size ? ACCURATE_IF_MARKED : STALE;
    return drv_table_is_external(run->target) ? ACCURATE_IF_MARKED : ESTIMATE;
}

/* NULL if nothing is to be done. A pair without records stands for the table itself. */
static Update *plan_update(const Run *run, const DrvPartitionPair *pair)
{
    const DrvStatisticsCopy *copy = run->copy;
    const DrvThrift *partition = pair->records[DRV_SOURCE], *table = copy->source->table;
    const DrvThrift *source = partition ? drv_partition_parameters(partition) : drv_table_parameters(table);
    gboolean has_files = partition || drv_table_key_count(table) == 0;
    gint64 size = has_files ? copy->measure(pair, run->target, copy->data) : DRV_SIZE_UNKNOWN;
    Trust trust = judge(run, source, partition ? drv_partition_write_id(partition) : drv_table_write_id(table), size);
    g_autoptr(json_t) marks = read_marks(source);

    if (trust == STALE || drv_statistics_fingerprint("", source) == 0)
        return NULL;
    Update *update = DRV_NEW(Update, .record = drv_thrift_copy(pair->records[DRV_TARGET] ?: run->target),
                             .columns = g_ptr_array_new());
    update->spellings[DRV_SOURCE] = partition ? g_hash_table_lookup(copy->source->names, pair->name) : "";
    update->spellings[DRV_TARGET] = partition ? g_hash_table_lookup(run->partitions.names, pair->name) : "";
    update->parameters = partition ? drv_partition_parameters(update->record) : drv_table_parameters(update->record);
    gboolean are_new = update->parameters && hash_numbers("", source) != hash_numbers("", update->parameters);
    /* Where others keep the files, nobody has cleared the target's marks. */
    gboolean is_unwatched = size == DRV_SIZE_UNKNOWN && !copy->snapshot;
    update->marks = read_marks(is_unwatched && are_new ? NULL : update->parameters);
    gboolean is_analyzed = is_marked(update->marks, BASIC);
    if (!is_analyzed && update->parameters) {
        take_numbers(update->parameters, source);
        update->is_changed = are_new;
    }
    if (!is_analyzed && trust == ACCURATE_IF_MARKED && is_marked(marks, BASIC)) {
        json_object_set_new(update->marks, BASIC, json_string("true"));
        update->is_changed = TRUE;
    }
    /* Once a transactional table is analyzed, only a write may change its statistics. */
    gboolean is_fixed = is_analyzed && drv_kind_is_transactional(drv_table_kind(run->target));
    if (has_files && trust >= COLUMNS_ACCURATE && !is_fixed)
        choose_columns(run, update, marks);
    if (update->parameters && (update->is_changed || update->columns->len > 0))
        return update;
    free_update(update);
    return NULL;
}

/* Adds the ColumnStatistics for `update`, of those in the map `found`, and marks them. */
static void pick_columns(const Run *run, Update *update, const DrvThrift *found, DrvThrift *all)
{
    g_autoptr(DrvThrift) picked = drv_thrift_new_list(DRV_THRIFT_STRUCT);
    const DrvThrift *list = NULL;

    for (guint i = 0; !list && i + 1 < drv_thrift_count(found); i += 2)
        list = g_str_equal(drv_thrift_text_at(found, i), update->spellings[DRV_SOURCE]) ? drv_thrift_at(found, i + 1)
                                                                                        : NULL;
    for (guint i = 0; i < drv_thrift_count(list); i++) {
        const DrvThrift *column = drv_thrift_at(list, i);
        if (!g_ptr_array_find_with_equal_func(update->columns, drv_column_name(column) ?: "", g_str_equal, NULL))
            continue;
        drv_thrift_add(picked, drv_thrift_copy(column));
        if (!json_is_object(json_object_get(update->marks, COLUMNS)))
            json_object_set_new(update->marks, COLUMNS, json_object());
        json_object_set_new(json_object_get(update->marks, COLUMNS), drv_column_name(column), json_string("true"));
    }
    if (drv_thrift_count(picked) > 0)
        drv_thrift_add(all,
                       drv_column_statistics_new(run->target, update->spellings[DRV_TARGET], g_steal_pointer(&picked)));
}

static DrvThrift *fetch_columns(const Run *run, const GPtrArray *updates, GError **error)
{
    const DrvPartitions *source = run->copy->source;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(DrvThrift) partitions = drv_thrift_new_list(DRV_THRIFT_STRING);
    g_autoptr(DrvThrift) columns = drv_thrift_new_list(DRV_THRIFT_STRING);

    for (guint i = 0; i < updates->len; i++) {
        const Update *update = updates->pdata[i];
        if (update->columns->len > 0 && *update->spellings[DRV_SOURCE])
            drv_thrift_add(partitions, drv_thrift_new_text(update->spellings[DRV_SOURCE]));
        for (guint j = 0; j < update->columns->len; j++) {
            if (g_hash_table_add(seen, update->columns->pdata[j]))
                drv_thrift_add(columns, drv_thrift_new_text(update->columns->pdata[j]));
        }
    }
    if (drv_thrift_count(columns) == 0)
        return drv_thrift_new_map(DRV_THRIFT_STRING, DRV_THRIFT_LIST);
    return drv_metastore_column_statistics(source->metastore, source->table,
                                           drv_thrift_count(partitions) > 0 ? partitions : NULL, columns, error);
}

/* After the statistics are read: they are of the rows that were copied only if nothing has been written since. */
static gboolean look_for_writes(Run *run, GError **error)
{
    const DrvPartitions *source = run->copy->source;
    g_auto(DrvHiveSnapshot) now = {0};

    if (!run->copy->snapshot)
        return TRUE;
    if (!drv_hive_snapshot_take(&now, source->metastore, drv_table_database(source->table),
                                drv_table_name(source->table), error))
        return FALSE;
    run->has_moved_on |= now.writes.high != run->copy->snapshot->writes.high;
    return TRUE;
}

/* The columns go first, since to alter the record afterwards is what sets all the marks in Glue too. */
static gboolean send_updates(Run *run, GPtrArray *updates, GError **error)
{
    DrvHiveJob *job = run->copy->job;
    g_autoptr(DrvThrift) all = drv_thrift_new_list(DRV_THRIFT_STRUCT), records = drv_thrift_new_list(DRV_THRIFT_STRUCT);

    if (updates->len == 0 || run->has_moved_on)
        return TRUE;
    g_autoptr(DrvThrift) found = fetch_columns(run, updates, error);
    if (!found || !look_for_writes(run, error))
        return FALSE;
    if (run->has_moved_on)
        return TRUE;
    gboolean is_table = !*((Update *)updates->pdata[0])->spellings[DRV_TARGET];
    for (guint i = 0; i < updates->len; i++) {
        Update *update = updates->pdata[i];
        pick_columns(run, update, found, all);
        g_autofree char *marks = json_dumps(update->marks, JSON_COMPACT | JSON_SORT_KEYS);
        drv_thrift_map_put(update->parameters, ACCURATE, json_object_size(update->marks) > 0 ? marks : NULL);
        drv_thrift_add(records, g_steal_pointer(&update->record));
    }
    g_ptr_array_set_size(updates, 0);
    DrvMetastore *metastore = job->target.metastore;
    if (drv_thrift_count(all) > 0 && !drv_metastore_set_column_statistics(metastore, all, error))
        return FALSE;
    if (is_table ? !drv_metastore_alter_table(metastore, run->copy->name, drv_thrift_at(records, 0), error)
                 : !drv_metastore_set_partition_statistics(metastore, run->target, records, error))
        return FALSE;
    drv_report_add(job->report, "statistics_copied", drv_thrift_count(records));
    return TRUE;
}

static gboolean copy_batch(const GPtrArray *pairs, gpointer data, GError **error)
{
    Run *run = data;
    g_autoptr(GPtrArray) updates = g_ptr_array_new_with_free_func(free_update);
    guint columns = 0;

    for (guint i = 0; i < pairs->len; i++) {
        const DrvPartitionPair *pair = pairs->pdata[i];
        gboolean is_paired = !*pair->name || (pair->records[DRV_SOURCE] && pair->records[DRV_TARGET]);
        Update *update = is_paired ? plan_update(run, pair) : NULL;
        if (!update)
            continue;
        g_ptr_array_add(updates, update);
        columns += update->columns->len;
        if (columns < COLUMNS_IN_A_CALL)
            continue;
        if (!send_updates(run, updates, error))
            return FALSE;
        columns = 0;
    }
    return send_updates(run, updates, error);
}

static gboolean copy_all(Run *run, GError **error)
{
    const DrvStatisticsCopy *copy = run->copy;
    const DrvHiveSide *side = &copy->job->target;
    g_autoptr(GPtrArray) itself = g_ptr_array_new();
    DrvPartitionPair table = {.name = ""};

    run->target = drv_metastore_table(side->metastore, side->database, copy->name, error);
    if (!run->target)
        return FALSE;
    table.locations[DRV_TARGET] = drv_table_location(run->target);
    g_ptr_array_add(itself, &table);
    if (copy->is_whole && !copy_batch(itself, run, error))
        return FALSE;
    if (drv_table_key_count(run->target) == 0)
        return TRUE;
    return drv_partitions_load(&run->partitions, side->metastore, run->target, error) &&
           drv_partition_pairs_each((DrvPartitions[]){*copy->source, run->partitions}, copy->job->selections,
                                    copy_batch, run, error);
}

gboolean drv_statistics_copy(const DrvStatisticsCopy *copy, gboolean *is_complete, GError **error)
{
    Run run = {.copy = copy};
    g_autoptr(GError) local = NULL;

    *is_complete = copy_all(&run, &local) && !run.has_moved_on;
    drv_partitions_clear(&run.partitions);
    drv_thrift_free(run.target);
    if (drv_hive_ends_run(local) || drv_error_is(local, DRV_ERROR_TRANSIENT))
        return drv_propagate(error, &local);
    if (local)
        drv_warn("%s.%s: its statistics are left out: %s", drv_table_database(copy->source->table),
                 drv_table_name(copy->source->table), local->message);
    return TRUE;
}
