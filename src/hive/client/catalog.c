#include "hive/client/catalog.h"

/* Their first argument is a database's name, which takes the form @CATALOG#DATABASE. */
static const char *const prefixed[] = {"alter_database",
                                       "alter_partitions",
                                       "alter_table_with_environment_context",
                                       "drop_function",
                                       "drop_partition",
                                       "drop_table",
                                       "get_all_tables",
                                       "get_database",
                                       "get_function",
                                       "get_functions",
                                       "get_partition_names",
                                       "get_partitions_by_names",
                                       "get_databases",
                                       "get_table_meta",
                                       "alter_partitions_with_environment_context",
                                       NULL};

/* The field for the catalog in a struct among the arguments, or in a struct in that one. */
static const struct {
    const char *method;
    int argument, inner, field;
} fields[] = {
    {"alter_database", 2, 0, 8},  {"alter_table_with_environment_context", 3, 0, 17},
    {"create_database", 1, 0, 8}, {"create_function", 1, 0, 9},
    {"create_table", 1, 0, 17},   {"create_table_req", 1, 1, 17},
    {"drop_constraint", 1, 0, 4}, {"get_table_objects_by_name_req", 1, 0, 4},
    {"get_table_req", 1, 0, 4},   {"list_privileges", 3, 0, 6},
};

void drv_catalog_address(const char *catalog, const char *method, DrvThrift *arguments)
{
    if (g_strv_contains(prefixed, method)) {
        g_autofree char *name = g_strconcat("@", catalog, "#", drv_thrift_get_text(arguments, 1), NULL);
        drv_thrift_set_text(arguments, 1, name);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (!g_str_equal(fields[i].method, method))
            continue;
        DrvThrift *record = drv_thrift_get(arguments, fields[i].argument);
        drv_thrift_set_text(fields[i].inner ? drv_thrift_get(record, fields[i].inner) : record, fields[i].field,
                            catalog);
    }
}
