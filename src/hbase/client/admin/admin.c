#include "hbase/client/admin/admin.h"

#include "hbase/client/rpc/exception.h"
#include "hbase/client/rpc/registry.h"

#define PROCEDURE_TIMEOUT (3600 * DRV_SECOND)

enum { PROCEDURE_UNKNOWN, PROCEDURE_RUNNING, PROCEDURE_FINISHED };
enum { TABLE_ENABLED, TABLE_ENABLING = 3 };

/* Takes `address`, and gives what was kept before. */
static char *swap_master(DrvHbase *hbase, char *address)
{
    DRV_GUARD(&hbase->mutex);
    char *before = hbase->master;

    hbase->master = address;
    return before;
}

/* The registry is asked for the master only at first, and after a failure. */
static gpointer call(DrvHbase *hbase, const char *method, const void *request, const ProtobufCMessageDescriptor *type,
                     GError **error)
{
    DrvRetry retry = hbase->retry;
    g_autoptr(GError) local = NULL;

    do {
        g_autofree char *address = swap_master(hbase, NULL) ?: drv_hbase_find_master(hbase, &local);
        gpointer reply =
            address ? drv_hbase_call(hbase, address, DRV_HBASE_MASTER_SERVICE, method, request, type, &local) : NULL;
        if (reply) {
            g_free(swap_master(hbase, g_steal_pointer(&address)));
            return reply;
        }
    } while (drv_hbase_again(&retry, &local));
    return drv_propagate_null(error, &local);
}

static gboolean await_procedure(DrvHbase *hbase, const Hbase__GetProcedureResultRequest *id, GError **error)
{
    DrvRetry pace = {.pause = 10 * DRV_MS, .max_pause = 100 * DRV_MS};

    for (gint64 end = g_get_monotonic_time() + PROCEDURE_TIMEOUT; g_get_monotonic_time() < end;) {
        DRV_AUTO_MESSAGE Hbase__GetProcedureResultResponse *reply =
            call(hbase, "getProcedureResult", id, &hbase__get_procedure_result_response__descriptor, error);
        if (!reply)
            return FALSE;
        if (reply->exception) {
            const Hbase__GenericExceptionMessage *cause = reply->exception->generic_exception;
            return drv_hbase_translate(cause && cause->class_name ? cause->class_name : "the procedure failed",
                                       drv_slice_of_text(cause && cause->message ? cause->message : ""), TRUE, error);
        }
        if (reply->state != PROCEDURE_RUNNING)
            return reply->state == PROCEDURE_FINISHED ||
                   drv_fail(error, DRV_ERROR_FAILED, "the master has lost track of its procedure");
        if (!drv_retry_pause(&pace, error))
            return FALSE;
    }
    return drv_fail(error, DRV_ERROR_FAILED, "the master has not finished within an hour");
}

static gboolean run(DrvHbase *hbase, const char *method, const void *request, GError **error)
{
    DRV_AUTO_MESSAGE Hbase__GetProcedureResultRequest *id =
        call(hbase, method, request, &hbase__get_procedure_result_request__descriptor, error);

    return id && (!id->has_proc_id || await_procedure(hbase, id, error));
}

/* By a pair of these, the master knows a request that is sent again. */
static guint64 nonce(void)
{
    return (guint64)g_random_int() << 32 | g_random_int() | 1;
}

gboolean drv_admin_count_tables(DrvHbase *hbase, guint *count, GError **error)
{
    const Hbase__GetTableDescriptorsRequest all = HBASE__GET_TABLE_DESCRIPTORS_REQUEST__INIT;
    DRV_AUTO_MESSAGE Hbase__GetTableDescriptorsResponse *reply =
        call(hbase, "GetTableDescriptors", &all, &hbase__get_table_descriptors_response__descriptor, error);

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
        call(table->hbase, "GetTableState", &request, &hbase__get_table_state_response__descriptor, &local);

    if (drv_error_is(local, DRV_ERROR_UNSUPPORTED) && table->hbase->zookeeper) /* HBase 1 */
        return expect_enabled_in_zookeeper(table, error);
    return reply ? check_state(reply->table_state, error) : drv_propagate(error, &local);
}

json_t *drv_admin_describe(DrvHbaseTable *table, GError **error)
{
    Hbase__TableName name = drv_table_name_to_message(table->name), *names = &name;
    const Hbase__GetTableDescriptorsRequest query = {
        PROTOBUF_C_MESSAGE_INIT(&hbase__get_table_descriptors_request__descriptor), 1, &names};
    DRV_AUTO_MESSAGE Hbase__GetTableDescriptorsResponse *reply =
        call(table->hbase, "GetTableDescriptors", &query, &hbase__get_table_descriptors_response__descriptor, error);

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
    DRV_AUTO_MESSAGE Hbase__GetNamespaceDescriptorResponse *reply =
        call(hbase, "GetNamespaceDescriptor", &request, &hbase__get_namespace_descriptor_response__descriptor, error);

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
            PROTOBUF_C_MESSAGE_INIT(&hbase__create_namespace_request__descriptor), space, nonce(), nonce()};
        g_clear_error(&local);
        run(hbase, "CreateNamespace", &request, &local);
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
                                               nonce(),
                                               nonce()};

    for (guint i = 0; i < splits->len; i++)
        keys[i] = drv_slice_to_field(drv_slice_of_bytes(splits->pdata[i]));
    return run(table->hbase, "CreateTable", &request, error);
}

gboolean drv_admin_modify(DrvHbaseTable *table, json_t *schema, GError **error)
{
    DRV_AUTO_MESSAGE Hbase__TableSchema *message = drv_schema_to_message(schema, table->name);
    const Hbase__ModifyTableRequest request = {PROTOBUF_C_MESSAGE_INIT(&hbase__modify_table_request__descriptor),
                                               message->table_name, message, nonce(), nonce()};

    return run(table->hbase, "ModifyTable", &request, error);
}

gboolean drv_admin_flush(DrvHbaseTable *table, GError **error)
{
    Hbase__TableName name = drv_table_name_to_message(table->name);
    const Hbase__GetTableStateRequest request = {PROTOBUF_C_MESSAGE_INIT(&hbase__get_table_state_request__descriptor),
                                                 &name};

    return run(table->hbase, "FlushTable", &request, error);
}
