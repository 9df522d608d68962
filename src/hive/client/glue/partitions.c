/* The calls for partitions and statistics. They go in batches, none of which is atomic: an answer with status 200 may
 * say that some items have failed. */
#include "hive/client/glue/private.h"

#include "base/retry.h"
#include "hive/model/partition.h"

#define WRITE_BATCH 100
#define READ_BATCH 1000
#define STATISTICS_BATCH 25
#define ITEM_RETRY ((DrvRetry){.pause = 100 * DRV_MS, .max_pause = 10 * DRV_SECOND, .retries = 8})

typedef struct {
    const DrvThrift *table;
    DrvThrift *names;
} Names;

static void add_name(const json_t *partition, gpointer data)
{
    const Names *self = data;
    g_autoptr(DrvThrift) record = drv_glue_read_partition(partition);
    g_autofree char *name = drv_partition_name(self->table, record);

    drv_thrift_add(self->names, drv_thrift_new_text(name));
}

gboolean drv_glue_get_partition_names(DrvGlue *self, const DrvThrift *arguments, DrvThrift **result, GError **error)
{
    const char *database = drv_thrift_get_text(arguments, 1), *name = drv_thrift_get_text(arguments, 2);
    g_autoptr(DrvThrift) table = drv_glue_get_table(self, database, name, NULL, error);

    if (!table)
        return FALSE;
    json_t *request = drv_glue_table_request(database, "TableName", name);
    json_object_set_new(request, "MaxResults", json_integer(READ_BATCH));
    json_object_set_new(request, "ExcludeColumnSchema", json_true());
    *result = drv_thrift_new_list(DRV_THRIFT_STRING);
    return drv_glue_each(self, "GetPartitions", request, "Partitions", add_name, &(Names){table, *result}, error);
}

static json_t *values_in(const char *name)
{
    g_auto(GStrv) pairs = drv_partition_split(name);
    json_t *values = json_array();

    for (char **pair = pairs; pair && *pair; pair += 2)
        json_array_append_new(values, drv_json_text(pair[1]));
    return values;
}

/* A copy of `model` with `items`, which it takes, as its `member`. */
static json_t *request_with(json_t *model, const char *member, json_t *items)
{
    json_t *request = json_copy(model);

    json_object_set_new(request, member, items);
    return request;
}

static json_t *slice(const json_t *items, gsize first, gsize most)
{
    json_t *some = json_array();

    for (gsize i = first; i < MIN(first + most, json_array_size(items)); i++)
        json_array_append(some, json_array_get(items, i));
    return some;
}

/* Takes `keys`. Glue may leave some for another call, and they are not missing. */
static gboolean read_batch(DrvGlue *self, json_t *model, json_t *keys, DrvThrift *found, GError **error)
{
    g_autoptr(json_t) left = keys;
    DrvRetry retry = ITEM_RETRY;

    while (json_array_size(left) > 0) {
        gsize count = json_array_size(left);
        g_autoptr(json_t) reply = drv_glue_call(self, "BatchGetPartition",
                                                request_with(model, "PartitionsToGet", g_steal_pointer(&left)), error);
        const json_t *partitions = json_object_get(reply, "Partitions");
        if (!reply)
            return FALSE;
        for (gsize i = 0; i < json_array_size(partitions); i++)
            drv_thrift_add(found, drv_glue_read_partition(json_array_get(partitions, i)));
        left = json_incref(json_object_get(reply, "UnprocessedKeys"));
        if (json_array_size(left) < count)
            continue;
        if (retry.retries-- == 0)
            return drv_fail(error, DRV_ERROR_TRANSIENT, "Glue keeps putting off %zu partitions", count);
        if (!drv_retry_pause(&retry, error))
            return FALSE;
    }
    return TRUE;
}

static json_t *request_for(const DrvThrift *arguments)
{
    return drv_glue_table_request(drv_thrift_get_text(arguments, 1), "TableName", drv_thrift_get_text(arguments, 2));
}

gboolean drv_glue_get_partitions_by_names(DrvGlue *self, const DrvThrift *arguments, DrvThrift **result, GError **error)
{
    const DrvThrift *names = drv_thrift_get(arguments, 3);
    g_autoptr(json_t) model = request_for(arguments), keys = json_array();

    for (guint i = 0; i < drv_thrift_count(names); i++)
        json_array_append_new(keys, json_pack("{s:o}", "Values", values_in(drv_thrift_text_at(names, i))));
    *result = drv_thrift_new_list(DRV_THRIFT_STRUCT);
    for (gsize first = 0; first < json_array_size(keys); first += READ_BATCH) {
        if (!read_batch(self, model, slice(keys, first, READ_BATCH), *result, error))
            return FALSE;
    }
    return TRUE;
}

typedef struct {
    const char *action, *member;
    gsize most;
    const char *item_key;          /* the member that tells one item from another, */
    const char *outer, *error_key; /* and where an error repeats that: in its member `outer`, or else in itself */
    const char *detail;
} BatchCall;

static const BatchCall creation = {"BatchCreatePartition", "PartitionInputList", WRITE_BATCH, "Values", NULL,
                                   "PartitionValues",      "ErrorDetail"};
static const BatchCall update = {"BatchUpdatePartition", "Entries",    WRITE_BATCH, "PartitionValueList", NULL,
                                 "PartitionValueList",   "ErrorDetail"};
#define STATISTICS "ColumnStatisticsList", STATISTICS_BATCH, "ColumnName", "ColumnStatistics", "ColumnName", "Error"
static const BatchCall table_statistics = {"UpdateColumnStatisticsForTable", STATISTICS};
static const BatchCall partition_statistics = {"UpdateColumnStatisticsForPartition", STATISTICS};

static json_t *find_item(const BatchCall *call, const json_t *items, const json_t *key)
{
    for (gsize i = 0; i < json_array_size(items); i++) {
        if (json_equal(json_object_get(json_array_get(items, i), call->item_key), key))
            return json_array_get(items, i);
    }
    return NULL;
}

/* Adds to `again` the items that are worth another attempt. `*error` is set if any item has failed. */
static void read_errors(const BatchCall *call, const json_t *errors, const json_t *items, json_t *again, GError **error)
{
    for (gsize i = 0; i < json_array_size(errors); i++) {
        const json_t *each = json_array_get(errors, i), *detail = json_object_get(each, call->detail);
        const json_t *key = json_object_get(call->outer ? json_object_get(each, call->outer) : each, call->error_key);
        const char *code = drv_json_get_text(detail, "ErrorCode");
        json_t *item = find_item(call, items, key);
        gboolean is_transient = item && drv_glue_error_kind(code) == DRV_ERROR_TRANSIENT;
        g_autofree char *name = json_dumps(key, JSON_COMPACT | JSON_ENCODE_ANY);
        g_clear_error(error);
        drv_error_set(error, is_transient ? DRV_ERROR_TRANSIENT : drv_glue_error_kind(code),
                      "%s failed for %.200s: %.80s: %.500s", call->action, name ?: "an item", code ?: "no code",
                      drv_json_get_text(detail, "ErrorMessage") ?: "no reason given");
        if (!is_transient) {
            json_array_clear(again);
            return;
        }
        json_array_append(again, item);
    }
}

/* Takes `items`. */
static gboolean write_batch(DrvGlue *self, const BatchCall *call, json_t *model, json_t *items, GError **error)
{
    g_autoptr(json_t) left = items;
    g_autoptr(GError) local = NULL;
    DrvRetry retry = ITEM_RETRY;

    do {
        g_autoptr(json_t) sent = g_steal_pointer(&left);
        g_autoptr(json_t) reply =
            drv_glue_call(self, call->action, request_with(model, call->member, json_incref(sent)), error);
        if (!reply)
            return FALSE;
        left = json_array();
        read_errors(call, json_object_get(reply, "Errors"), sent, left, &local);
    } while (json_array_size(left) > 0 && drv_retry_again(&retry, &local));
    /* It may be the work of an attempt whose answer was lost. A new look at the table tells. */
    if (drv_error_is(local, DRV_ERROR_EXISTS))
        drv_error_recode(&local, DRV_ERROR_TRANSIENT);
    return !local || drv_propagate(error, &local);
}

static gboolean write_all(DrvGlue *self, const BatchCall *call, json_t *model, const json_t *items, GError **error)
{
    for (gsize first = 0; first < json_array_size(items); first += call->most) {
        if (!write_batch(self, call, model, slice(items, first, call->most), error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_glue_add_partitions(DrvGlue *self, const DrvThrift *arguments, G_GNUC_UNUSED DrvThrift **result,
                                 GError **error)
{
    const DrvThrift *partitions = drv_thrift_get(arguments, 1), *first = drv_thrift_at(partitions, 0);
    g_autoptr(json_t) model =
        drv_glue_table_request(drv_thrift_get_text(first, 2), "TableName", drv_thrift_get_text(first, 3));
    g_autoptr(json_t) items = json_array();

    for (guint i = 0; i < drv_thrift_count(partitions); i++)
        json_array_append_new(items, drv_glue_partition_input(drv_thrift_at(partitions, i)));
    return write_all(self, &creation, model, items, error);
}

gboolean drv_glue_alter_partitions(DrvGlue *self, const DrvThrift *arguments, G_GNUC_UNUSED DrvThrift **result,
                                   GError **error)
{
    const DrvThrift *partitions = drv_thrift_get(arguments, 3);
    g_autoptr(json_t) model = request_for(arguments), items = json_array();

    for (guint i = 0; i < drv_thrift_count(partitions); i++) {
        const DrvThrift *each = drv_thrift_at(partitions, i);
        json_array_append_new(items,
                              json_pack("{s:o, s:o}", "PartitionValueList", drv_glue_texts(drv_partition_values(each)),
                                        "PartitionInput", drv_glue_partition_input(each)));
    }
    return write_all(self, &update, model, items, error);
}

gboolean drv_glue_drop_partition(DrvGlue *self, const DrvThrift *arguments, G_GNUC_UNUSED DrvThrift **result,
                                 GError **error)
{
    json_t *request = request_for(arguments);
    g_autoptr(GError) local = NULL;

    json_object_set_new(request, "PartitionValues", drv_glue_texts(drv_thrift_get(arguments, 3)));
    return drv_glue_call_void(self, "DeletePartition", request, &local) || drv_error_is(local, DRV_ERROR_NOT_FOUND) ||
           drv_propagate(error, &local);
}

gboolean drv_glue_set_statistics(DrvGlue *self, const DrvThrift *arguments, G_GNUC_UNUSED DrvThrift **result,
                                 GError **error)
{
    const DrvThrift *all = drv_thrift_get(drv_thrift_get(arguments, 1), 1);

    for (guint i = 0; i < drv_thrift_count(all); i++) {
        const DrvThrift *subject = drv_thrift_get(drv_thrift_at(all, i), 1);
        const DrvThrift *columns = drv_thrift_get(drv_thrift_at(all, i), 2);
        const char *partition = drv_thrift_get_text(subject, 4);
        g_autoptr(json_t) model =
            drv_glue_table_request(drv_thrift_get_text(subject, 2), "TableName", drv_thrift_get_text(subject, 3));
        g_autoptr(json_t) items = json_array();
        if (partition)
            json_object_set_new(model, "PartitionValues", values_in(partition));
        for (guint j = 0; j < drv_thrift_count(columns); j++) {
            json_t *item = drv_glue_column_statistics(drv_thrift_at(columns, j));
            if (item)
                json_array_append_new(items, item);
        }
        if (!write_all(self, partition ? &partition_statistics : &table_statistics, model, items, error))
            return FALSE;
    }
    return TRUE;
}
