#include "hive/client/recording.h"

#include "base/record.h"
#include "base/units.h"
#include "hive/client/constraints.h"

enum { ON_DATABASE = 2, ON_TABLE, ON_PARTITION };

/* A key is a kind, a database, a table and a name, each ended by a line feed. */
struct DrvRecording {
    DrvSpool *values;
    char *identity;
    gboolean has_write_ids, is_hive_4;
};

typedef struct {
    const char *kind, *database, *table, *name; /* a NULL leaves that and the rest open */
} Key;

DrvRecording *drv_recording_new(const char *identity, gboolean has_write_ids, gboolean is_hive_4)
{
    return DRV_NEW(DrvRecording, drv_spool_new(4 * DRV_MIB), g_strdup(identity), has_write_ids, is_hive_4);
}

void drv_recording_free(DrvRecording *self)
{
    drv_spool_free(self->values);
    g_free(self->identity);
    g_free(self);
}

static char *print_key(Key key)
{
    return g_strconcat(key.kind, "\n", key.database, "\n", key.table, "\n", key.name, "\n", NULL);
}

static gboolean put(DrvRecording *self, Key key, const DrvThrift *value, GError **error)
{
    g_autofree char *text = print_key(key), *encoded = drv_thrift_to_base64(value);

    return !value || drv_spool_put_text(self->values, text, encoded, error);
}

/* It takes `value`. */
static gboolean put_new(DrvRecording *self, Key key, DrvThrift *value, GError **error)
{
    g_autoptr(DrvThrift) owned = value;

    return put(self, key, owned, error);
}

static DrvThrift *get(DrvRecording *self, Key key, GError **error)
{
    g_autofree char *text = print_key(key);
    g_autoptr(GBytes) item = NULL;

    drv_spool_get(self->values, text, strlen(text), &item, error);
    return item ? drv_thrift_from_base64(g_bytes_get_data(item, NULL)) : NULL;
}

static gboolean add_item(GBytes *item, gpointer list, G_GNUC_UNUSED GError **error)
{
    drv_thrift_add(list, drv_thrift_from_base64(g_bytes_get_data(item, NULL)));
    return TRUE;
}

static DrvThrift *get_all(DrvRecording *self, Key key, DrvThriftType type, GError **error)
{
    g_autofree char *prefix = print_key(key);
    g_autoptr(DrvThrift) list = drv_thrift_new_list(type);

    return drv_spool_each_with_prefix(self->values, prefix, strlen(prefix), add_item, list, error)
               ? g_steal_pointer(&list)
               : NULL;
}

gboolean drv_recording_add_setting(DrvRecording *self, const char *key, const char *value, GError **error)
{
    return put_new(self, (Key){"setting", .database = key}, drv_thrift_new_text(value), error);
}

static gboolean add_functions(DrvRecording *self, const char *database, const DrvThrift *functions, GError **error)
{
    for (guint i = 0; i < drv_thrift_count(functions); i++) {
        const DrvThrift *function = drv_thrift_at(functions, i);
        const char *name = drv_function_name(function) ?: "";
        if (!put(self, (Key){"function", database, .table = name}, function, error) ||
            !put_new(self, (Key){"function name", database, .table = name}, drv_thrift_new_text(name), error))
            return FALSE;
    }
    return TRUE;
}

static gboolean add_fine_grants(DrvRecording *self, const char *database, const DrvThrift *grants, GError **error)
{
    for (guint i = 0; i < drv_thrift_count(grants); i++) {
        g_autofree char *number = g_strdup_printf("%u", i);
        if (!put(self, (Key){"fine grant", database, .table = number}, drv_thrift_at(grants, i), error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_recording_add_database(DrvRecording *self, const DrvThrift *database, gboolean is_listed,
                                    const DrvThrift *functions, const DrvThrift *grants, const DrvThrift *fine_grants,
                                    GError **error)
{
    const char *name = drv_database_name(database) ?: "";

    if (is_listed && !put_new(self, (Key){"database name", .database = name}, drv_thrift_new_text(name), error))
        return FALSE;
    if (!put(self, (Key){"database", .database = name}, database, error) ||
        !put(self, (Key){"grants", name, .table = ""}, grants, error))
        return FALSE;
    return add_functions(self, name, functions, error) && add_fine_grants(self, name, fine_grants, error);
}

static Key key_of(const char *kind, const DrvThrift *table, const char *name)
{
    return (Key){kind, drv_table_database(table) ?: "", drv_table_name(table) ?: "", name};
}

static int compare_ids(gconstpointer a, gconstpointer b)
{
    return (*(const gint64 *)a > *(const gint64 *)b) - (*(const gint64 *)a < *(const gint64 *)b);
}

static DrvThrift *pack_write_ids(const DrvValidIds *writes)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(gint64));
    DrvThrift *invalid = drv_thrift_new_list(DRV_THRIFT_I64);

    if (writes->open)
        g_array_append_vals(ids, writes->open->data, writes->open->len);
    if (writes->aborted)
        g_array_append_vals(ids, writes->aborted->data, writes->aborted->len);
    g_array_sort(ids, compare_ids);
    for (guint i = 0; i < ids->len; i++)
        drv_thrift_add(invalid, drv_thrift_new_number(DRV_THRIFT_I64, g_array_index(ids, gint64, i)));
    g_autofree char *aborted_bits = g_strnfill(ids->len / 8 + 1, (char)0xff);
    return drv_thrift_pack("2l 3o 5s", writes->high, invalid, aborted_bits);
}

gboolean drv_recording_add_table(DrvRecording *self, const DrvThrift *table, const DrvThrift *grants,
                                 const DrvValidIds *writes, GError **error)
{
    g_autofree char *whole_name = g_strconcat(drv_table_database(table) ?: "", ".", drv_table_name(table), NULL);

    if (!put(self, key_of("table", table, NULL), table, error) ||
        !put(self, key_of("grants", table, NULL), grants, error))
        return FALSE;
    return put_new(self, key_of("table name", table, NULL), drv_thrift_new_text(drv_table_name(table)), error) &&
           put_new(self, (Key){"write ids", .database = whole_name}, pack_write_ids(writes), error);
}

gboolean drv_recording_add_constraints(DrvRecording *self, const DrvThrift *table, const char *method,
                                       const DrvThrift *rows, GError **error)
{
    return put(self, key_of(method, table, NULL), rows, error);
}

gboolean drv_recording_add_partition(DrvRecording *self, const DrvThrift *table, const char *name,
                                     const DrvThrift *partition, GError **error)
{
    return put(self, key_of("partition", table, name), partition, error) &&
           put_new(self, key_of("partition name", table, name), drv_thrift_new_text(name), error);
}

static const char *text(const DrvThrift *arguments, int id)
{
    return drv_thrift_get_text(arguments, id) ?: "";
}

static DrvThrift *expect(DrvRecording *self, Key key, GError **error)
{
    g_autoptr(GError) local = NULL;
    DrvThrift *value = get(self, key, &local);

    if (local)
        return drv_propagate_null(error, &local);
    return value ?: drv_fail_null(error, DRV_ERROR_NOT_FOUND, "it has no such %s", key.kind);
}

/* The field of the key that is NULL takes each of `names` in turn. */
static DrvThrift *get_named(DrvRecording *self, Key key, const DrvThrift *names, GError **error)
{
    g_autoptr(DrvThrift) list = drv_thrift_new_list(DRV_THRIFT_STRUCT);
    const char **open = key.table ? &key.name : &key.table;
    g_autoptr(GError) local = NULL;

    for (guint i = 0; i < drv_thrift_count(names) && !local; i++) {
        *open = drv_thrift_text_at(names, i);
        DrvThrift *value = get(self, key, &local);
        if (value)
            drv_thrift_add(list, value);
    }
    return local ? drv_propagate_null(error, &local) : g_steal_pointer(&list);
}

/* As the first field of a reply. */
static DrvThrift *wrap(DrvThrift *value)
{
    return value ? drv_thrift_pack("1o", value) : NULL;
}

/* Those on partitions come with all others that are finer than a table. */
static DrvThrift *list_grants(DrvRecording *self, const DrvThrift *object, GError **error)
{
    gint64 type = drv_thrift_get_number(object, 1);

    if (type == ON_DATABASE || type == ON_TABLE)
        return expect(self, (Key){"grants", text(object, 2), .table = text(object, 3)}, error);
    return get_all(self, (Key){.kind = type == ON_PARTITION ? "fine grant" : "none"}, DRV_THRIFT_STRUCT, error);
}

static DrvThrift *list_constraints(DrvRecording *self, const DrvConstraintKind *kind, const DrvThrift *request,
                                   GError **error)
{
    int database = g_ascii_digit_value(*kind->request); /* the table's field is the next */
    g_autoptr(GError) local = NULL;
    DrvThrift *rows =
        get(self, (Key){kind->get, text(request, database), .table = text(request, database + 1)}, &local);

    return local ? drv_propagate_null(error, &local) : drv_thrift_pack("1o", rows);
}

static DrvThrift *answer_request(DrvRecording *self, const char *method, const DrvThrift *request, GError **error)
{
    if (g_str_equal(method, "get_table_req"))
        return wrap(expect(self, (Key){"table", text(request, 1), .table = text(request, 2)}, error));
    if (g_str_equal(method, "get_table_objects_by_name_req"))
        return wrap(get_named(self, (Key){"table", .database = text(request, 1)}, drv_thrift_get(request, 2), error));
    if (self->is_hive_4 && g_str_equal(method, "get_max_allocated_table_write_id"))
        return drv_thrift_pack("");
    if (self->has_write_ids && g_str_equal(method, "get_valid_write_ids")) {
        const DrvThrift *names = drv_thrift_get(request, 1);
        if (drv_thrift_count(names) == 0)
            return drv_thrift_pack("");
        DrvThrift *ids = expect(self, (Key){"write ids", .database = drv_thrift_text_at(names, 0)}, error);
        return ids ? wrap(drv_thrift_list_of(ids)) : NULL;
    }
    for (const DrvConstraintKind *kind = drv_constraint_kinds; kind <= drv_foreign_keys; kind++) {
        if (g_str_equal(method, kind->get))
            return list_constraints(self, kind, request, error);
    }
    return drv_fail_null(error, DRV_ERROR_UNSUPPORTED, "a backup has no answer to that");
}

DrvThrift *drv_recording_answer(DrvRecording *self, const char *method, const DrvThrift *arguments, GError **error)
{
    const char *first = text(arguments, 1), *second = text(arguments, 2);

    if (g_str_equal(method, "get_config_value"))
        return get(self, (Key){"setting", .database = first}, NULL) ?: drv_thrift_new_text("");
    if (g_str_equal(method, "get_metastore_db_uuid"))
        return drv_thrift_new_text(self->identity);
    if (g_str_equal(method, "get_table_meta")) /* no table outside the selection shares a directory with one in it */
        return drv_thrift_new_list(DRV_THRIFT_STRUCT);
    if (g_str_has_suffix(method, "_statistics_req")) /* those of columns are not recorded */
        return drv_thrift_pack("");
    if (g_str_equal(method, "get_databases"))
        return get_all(self, (Key){.kind = "database name"}, DRV_THRIFT_STRING, error);
    if (g_str_equal(method, "get_database"))
        return expect(self, (Key){"database", .database = first}, error);
    if (g_str_equal(method, "get_all_tables"))
        return get_all(self, (Key){"table name", .database = first}, DRV_THRIFT_STRING, error);
    if (g_str_equal(method, "get_partition_names"))
        return get_all(self, (Key){"partition name", first, .table = second}, DRV_THRIFT_STRING, error);
    if (g_str_equal(method, "get_partitions_by_names"))
        return get_named(self, (Key){"partition", first, .table = second}, drv_thrift_get(arguments, 3), error);
    if (g_str_equal(method, "get_functions"))
        return get_all(self, (Key){"function name", .database = first}, DRV_THRIFT_STRING, error);
    if (g_str_equal(method, "get_function"))
        return expect(self, (Key){"function", first, .table = second}, error);
    if (g_str_equal(method, "list_privileges"))
        return list_grants(self, drv_thrift_get(arguments, 3), error);
    if (g_str_equal(method, "get_open_txns")) /* only the work of compactions that had committed was recorded */
        return drv_thrift_pack("1l", G_MAXINT64);
    return answer_request(self, method, drv_thrift_get(arguments, 1), error);
}
