#include "hive/client/column_statistics.h"

#include "hive/client/structs.h"

#define ENGINE "hive" /* Hive 4 keeps Impala's apart */

DrvThrift *drv_metastore_column_statistics(DrvMetastore *self, const DrvThrift *table, const DrvThrift *partitions,
                                           const DrvThrift *columns, GError **error)
{
    const char *database = drv_table_database(table), *name = drv_table_name(table);
    DrvThrift *request =
        partitions ? drv_thrift_pack("1s 2s 3O 4O 5s 7s", database, name, columns, partitions, drv_table_catalog(table),
                                     ENGINE)
                   : drv_thrift_pack("1s 2s 3O 4s 6s", database, name, columns, drv_table_catalog(table), ENGINE);
    g_autoptr(DrvThrift) reply =
        drv_metastore_call(self, partitions ? "get_partitions_statistics_req" : "get_table_statistics_req",
                           drv_thrift_pack("1o", request), error);

    if (!reply)
        return NULL;
    DrvThrift *found = drv_thrift_take(reply, 1);
    if (found && partitions)
        return found;
    DrvThrift *map = drv_thrift_new_map(DRV_THRIFT_STRING, DRV_THRIFT_LIST);
    if (found) {
        drv_thrift_add(map, drv_thrift_new_text(""));
        drv_thrift_add(map, found);
    }
    return map;
}

DrvThrift *drv_column_statistics_new(const DrvThrift *table, const char *partition, DrvThrift *columns)
{
    DrvThrift *subject =
        drv_thrift_pack("1b 2s 3s 4s 5l 6s", !*partition, drv_table_database(table), drv_table_name(table),
                        *partition ? partition : NULL, g_get_real_time() / G_USEC_PER_SEC, drv_table_catalog(table));

    return drv_thrift_pack("1o 2o 4s", subject, columns, ENGINE);
}

gboolean drv_metastore_set_column_statistics(DrvMetastore *self, const DrvThrift *all, GError **error)
{
    return drv_metastore_call_void(self, "set_aggr_stats_for",
                                   drv_thrift_pack("1o", drv_thrift_pack("1O 2b 5s", all, FALSE, ENGINE)), error);
}
