#include "hive/client/constraints.h"

enum { PARENT_KEY_NAME = 11 };

const DrvConstraintKind drv_constraint_kinds[] = {
    {"primary key", "get_primary_keys", "add_primary_key", "1s 2s 3s", 1, 2, 5, 9, 3},
    {"unique", "get_unique_constraints", "add_unique_constraint", "2s 3s 1s", 2, 3, 6, 1, 4},
    {"not null", "get_not_null_constraints", "add_not_null_constraint", "2s 3s 1s", 2, 3, 5, 1, 4},
    {"default", "get_default_constraints", "add_default_constraint", "2s 3s 1s", 2, 3, 6, 1, 4},
    {"check", "get_check_constraints", "add_check_constraint", "2s 3s 1s", 2, 3, 6, 1, 0},
    {"foreign key", "get_foreign_keys", "add_foreign_key", "3s 4s 5s", 4, 5, 10, 15, 6},
};
const DrvConstraintKind *const drv_foreign_keys = &drv_constraint_kinds[G_N_ELEMENTS(drv_constraint_kinds) - 1];

DrvThrift *drv_metastore_constraints(DrvMetastore *self, const DrvConstraintKind *kind, const char *database,
                                     const char *table, GError **error)
{
    const char *catalog = drv_metastore_catalog(self, NULL, error);
    g_autoptr(GError) local = NULL;

    if (!catalog)
        return NULL;
    DrvThrift *request = drv_thrift_pack(kind->request, database, table, catalog);
    g_autoptr(DrvThrift) reply = drv_metastore_call(self, kind->get, drv_thrift_pack("1o", request), &local);
    if (reply || drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return drv_thrift_take(reply, 1) ?: drv_thrift_new_list(DRV_THRIFT_STRUCT);
    return drv_propagate_null(error, &local);
}

/* Hive 3 wants a name to be unique in the whole metastore. Without one, it makes one up. */
gboolean drv_metastore_add_constraint(DrvMetastore *self, const DrvConstraintKind *kind, DrvThrift *rows,
                                      GError **error)
{
    if (drv_metastore_call_void(self, kind->add, drv_thrift_pack("1o", drv_thrift_pack("1O", rows)), NULL))
        return TRUE;
    for (guint i = 0; i < drv_thrift_count(rows); i++)
        drv_thrift_set(drv_thrift_at(rows, i), kind->name, NULL);
    return drv_metastore_call_void(self, kind->add, drv_thrift_pack("1o", drv_thrift_pack("1O", rows)), error);
}

gboolean drv_metastore_drop_constraint(DrvMetastore *self, const char *database, const char *table, const char *name,
                                       GError **error)
{
    return drv_metastore_call_void(self, "drop_constraint",
                                   drv_thrift_pack("1o", drv_thrift_pack("1s 2s 3s", database, table, name)), error);
}

const char *drv_constraint_name(const DrvConstraintKind *kind, const DrvThrift *row)
{
    return drv_thrift_get_text(row, kind->name);
}

gboolean drv_constraint_lacks_column(const DrvConstraintKind *kind, const DrvThrift *row)
{
    return kind->column && !drv_thrift_get(row, kind->column);
}

void drv_constraint_move(const DrvConstraintKind *kind, DrvThrift *row, const char *catalog, const char *database,
                         const char *table)
{
    drv_thrift_set_text(row, kind->catalog, catalog);
    drv_thrift_set_text(row, kind->database, database);
    drv_thrift_set_text(row, kind->table, table);
}

static int compare_fields(gconstpointer a, gconstpointer b)
{
    return (*(DrvThrift *const *)a)->id - (*(DrvThrift *const *)b)->id;
}

char *drv_constraint_describe(const DrvConstraintKind *kind, DrvThrift *row)
{
    GString *line = g_string_new(NULL);

    g_ptr_array_sort(row->items, compare_fields);
    for (guint i = 0; i < drv_thrift_count(row); i++) {
        const DrvThrift *field = drv_thrift_at(row, i);
        gboolean is_place = field->id == kind->catalog || field->id == kind->database || field->id == kind->table;
        gboolean is_name = field->id == kind->name || (kind == drv_foreign_keys && field->id == PARENT_KEY_NAME);
        if (is_place || is_name)
            continue;
        if (drv_thrift_text(field))
            g_string_append_printf(line, " %s", field->bytes);
        else
            g_string_append_printf(line, " %" G_GINT64_FORMAT, drv_thrift_number(field));
    }
    return g_string_free(line, FALSE);
}
