#include "hbase/client/admin/admin.h"

#include "hbase/client/admin/master.h"
#include "hbase/client/rpc/registry.h"

enum { TABLE_ENABLED, TABLE_ENABLING = 3 };

gboolean drv_admin_count_tables(DrvHbase *hbase, guint *count, GError **error)
{
    const Hbase__GetTableDescriptorsRequest all = HBASE__GET_TABLE_DESCRIPTORS_REQUEST__INIT;
    DRV_AUTO_MESSAGE Hbase__GetTableDescriptorsResponse *reply =
        drv_master_call(hbase, "GetTableDescriptors", &all, &hbase__get_table_descriptors_response__descriptor, error);

    *count = reply ? reply->n_table_schema : 0;
    return reply != NULL;
}

/* A table that is being created counts as enabled: scans and writes wait for its regions. */
static gboolean check_state(const Hbase__TableState *state, GError **error)
{
    if (state && state->state != TABLE_ENABLED && state->state != TABLE_ENABLING)
        return drv_fail(error, DRV_ERROR_FAILED, "the table is disabled");
    return TRUE;
}

static gboolean expect_enabled_in_zookeeper(DrvHbaseTable *table, GError **error)
{
    DrvRetry retry = table->hbase->retry;
    g_autoptr(GError) local = NULL;

    do {
        DRV_AUTO_MESSAGE Hbase__TableState *state = drv_hbase_read_table_node(table->hbase, table->name, &local);
        if (!local)
            return check_state(state, error);
    } while (drv_hbase_again(&retry, &local));
    return drv_propagate(error, &local);
}

static gboolean expect_enabled(DrvHbaseTable *table, GError **error)
{
    Hbase__TableName name = drv_table_name_to_message(table->name);
    const Hbase__GetTableStateRequest request = {PROTOBUF_C_MESSAGE_INIT(&hbase__get_table_state_request__descriptor),
                                                 &name};
    g_autoptr(GError) local = NULL;
    DRV_AUTO_MESSAGE Hbase__GetTableStateResponse *reply =
        drv_master_call(table->hbase, "GetTableState", &request, &hbase__get_table_state_response__descriptor, &local);

    if (drv_error_is(local, DRV_ERROR_UNSUPPORTED) && table->hbase->zookeeper) /* HBase 1 */
        return expect_enabled_in_zookeeper(table, error);
    return reply ? check_state(reply->table_state, error) : drv_propagate(error, &local);
}

json_t *drv_admin_describe(DrvHbaseTable *table, GError **error)
{
    Hbase__TableName name = drv_table_name_to_message(table->name), *names = &name;
    const Hbase__GetTableDescriptorsRequest query = {
        PROTOBUF_C_MESSAGE_INIT(&hbase__get_table_descriptors_request__descriptor), 1, &names};
    DRV_AUTO_MESSAGE Hbase__GetTableDescriptorsResponse *reply = drv_master_call(
        table->hbase, "GetTableDescriptors", &query, &hbase__get_table_descriptors_response__descriptor, error);

    if (reply && reply->n_table_schema == 0)
        drv_error_set(error, DRV_ERROR_NOT_FOUND, "the table does not exist");
    else if (reply && expect_enabled(table, error))
        return drv_schema_from_message(reply->table_schema[0]);
    return NULL;
}

json_t *drv_admin_describe_namespace(DrvHbase *hbase, const char *name, GError **error)
{
    const Hbase__GetNamespaceDescriptorRequest request = {
        PROTOBUF_C_MESSAGE_INIT(&hbase__get_namespace_descriptor_request__descriptor), (char *)name};
    DRV_AUTO_MESSAGE Hbase__GetNamespaceDescriptorResponse *reply = drv_master_call(
        hbase, "GetNamespaceDescriptor", &request, &hbase__get_namespace_descriptor_response__descriptor, error);

    return reply ? drv_schema_settings_from_pairs(reply->namespacedescriptor->configuration,
                                                  reply->namespacedescriptor->n_configuration)
                 : NULL;
}

gboolean drv_admin_ensure_namespace(DrvHbase *hbase, const char *name, json_t *configuration, GError **error)
{
    g_autoptr(GError) local = NULL;

    json_decref(drv_admin_describe_namespace(hbase, name, &local));
    if (drv_error_is(local, DRV_ERROR_DENIED)) /* looking takes ADMIN, and making a table in it only CREATE */
        return TRUE;
    if (drv_error_is(local, DRV_ERROR_NOT_FOUND)) {
        DRV_AUTO_MESSAGE Hbase__NamespaceDescriptor *space = drv_schema_namespace_to_message(configuration, name);
        const Hbase__CreateNamespaceRequest request = {
            PROTOBUF_C_MESSAGE_INIT(&hbase__create_namespace_request__descriptor), space, drv_master_nonce(),
            drv_master_nonce()};
        g_clear_error(&local);
        drv_master_run(hbase, "CreateNamespace", &request, &local);
    }
    return !local || drv_error_is(local, DRV_ERROR_EXISTS) || drv_propagate(error, &local);
}

gboolean drv_admin_create(DrvHbaseTable *table, json_t *schema, const GPtrArray *splits, GError **error)
{
    DRV_AUTO_MESSAGE Hbase__TableSchema *message = drv_schema_to_message(schema, table->name);
    g_autofree ProtobufCBinaryData *keys = g_new(ProtobufCBinaryData, splits->len + 1);
    const Hbase__CreateTableRequest request = {PROTOBUF_C_MESSAGE_INIT(&hbase__create_table_request__descriptor),
                                               message,
                                               splits->len,
                                               keys,
                                               drv_master_nonce(),
                                               drv_master_nonce()};

    for (guint i = 0; i < splits->len; i++)
        keys[i] = drv_slice_to_field(drv_slice_of_bytes(splits->pdata[i]));
    return drv_master_run(table->hbase, "CreateTable", &request, error);
}

gboolean drv_admin_modify(DrvHbaseTable *table, json_t *schema, GError **error)
{
    DRV_AUTO_MESSAGE Hbase__TableSchema *message = drv_schema_to_message(schema, table->name);
    const Hbase__ModifyTableRequest request = {PROTOBUF_C_MESSAGE_INIT(&hbase__modify_table_request__descriptor),
                                               message->table_name, message, drv_master_nonce(), drv_master_nonce()};

    return drv_master_run(table->hbase, "ModifyTable", &request, error);
}

gboolean drv_admin_flush(DrvHbaseTable *table, GError **error)
{
    Hbase__TableName name = drv_table_name_to_message(table->name);
    const Hbase__GetTableStateRequest request = {PROTOBUF_C_MESSAGE_INIT(&hbase__get_table_state_request__descriptor),
                                                 &name};

    return drv_master_run(table->hbase, "FlushTable", &request, error);
}

gboolean drv_admin_drop(DrvHbaseTable *table, GError **error)
{
    Hbase__TableName name = drv_table_name_to_message(table->name);
    Hbase__DeleteTableRequest request = {DRV_MESSAGE(hbase__delete_table_request), &name, drv_master_nonce(),
                                         drv_master_nonce()};
    g_autoptr(GError) local = NULL;

    drv_master_run(table->hbase, "DisableTable", &request, &local);
    if (drv_error_is(local, DRV_ERROR_NOT_FOUND))
        return TRUE;
    if (local && !strstr(local->message, "TableNotEnabledException"))
        return drv_propagate(error, &local);
    request.nonce = drv_master_nonce();
    return drv_master_run(table->hbase, "DeleteTable", &request, error);
}
