#include "hive/client/replace.h"

#include "hive/client/calls.h"
#include "hive/client/transactions.h"

static gboolean fail_changed(const char *key, GError **error)
{
    return drv_fail(error, DRV_ERROR_CHANGED, "the table's %s has just been changed on the target", key);
}

static gboolean alter_if(DrvMetastore *self, const DrvThrift *table, const char *key, const char *expected,
                         GError **error)
{
    DrvThrift *context = drv_thrift_pack("");
    g_autoptr(GError) local = NULL;

    drv_thrift_put(context, 1, "DO_NOT_UPDATE_STATS", "true");
    drv_thrift_put(context, 1, DRV_EXPECTED_KEY, key);
    drv_thrift_put(context, 1, DRV_EXPECTED_VALUE, expected);
    DrvThrift *arguments =
        drv_thrift_pack("1s 2s 3O 4o", drv_table_database(table), drv_table_name(table), table, context);
    if (drv_metastore_call_void(self, "alter_table_with_environment_context", arguments, &local))
        return TRUE;
    return strstr(local->message, "The table has been modified") ? fail_changed(key, error)
                                                                 : drv_propagate(error, &local);
}

gboolean drv_metastore_replace_table(DrvMetastore *self, const DrvThrift *table, const char *key, const char *expected,
                                     gint64 patience, GError **error)
{
    const char *database = drv_table_database(table), *name = drv_table_name(table);

    if (drv_metastore_is_glue(self))
        return alter_if(self, table, key, expected, error);
    g_autofree char *label = g_strconcat(database, ".", name, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, label, -1);
    g_autofree char *tag = g_strdup_printf("replace-%.16s", digest);
    g_autoptr(DrvTxns) txns = drv_txns_new(self, tag, error);
    if (!txns || !drv_txns_recover(txns, error) ||
        !drv_txns_lock(txns, DRV_HIVE_LOCK_EXCLUSIVE, database, name, NULL, patience, error))
        return FALSE;
    g_autoptr(DrvThrift) present = drv_metastore_table(self, database, name, error);
    if (!present)
        return FALSE;
    if (g_strcmp0(drv_thrift_lookup(drv_table_parameters(present), key), expected) != 0)
        return fail_changed(key, error);
    g_autoptr(DrvThrift) record = drv_thrift_copy(table);
    drv_table_set_catalog(record, drv_table_catalog(present));
    drv_table_copy_create_time(record, present);
    g_autoptr(GError) local = NULL;
    if (alter_if(self, record, key, expected, &local))
        return TRUE;
    /* Derby cannot compare a parameter's value, so Hive 4 fails there. The lock has to do, as on Hive 3. */
    if (!strstr(local->message, "update \"TABLE_PARAMS\""))
        return drv_propagate(error, &local);
    return drv_metastore_alter_table(self, name, record, error);
}
