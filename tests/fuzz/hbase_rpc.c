/* What HBase's servers send: a step of the login, a reply with its cells or its exception, a schema, and a ZooKeeper
 * node. */
#include "fuzz.h"

#include "hbase/client/cell.h"
#include "hbase/client/rpc/registry.h"
#include "hbase/client/schema.h"

static void read_reply(const uint8_t *data, size_t size)
{
    const Hbase__EmptyMsg request = HBASE__EMPTY_MSG__INIT;
    g_autoptr(GError) error = NULL;
    int peer = -1;
    g_autoptr(DrvHbaseConnection) connection =
        drv_hbase_connection_new(socket_with(data, size, &peer), "x", NULL, 0, NULL);
    DrvSlice cells = {0};

    g_assert(drv_hbase_send(connection, "Scan", &request, cells, NULL));
    DRV_AUTO_MESSAGE Hbase__ScanResponse *reply =
        drv_hbase_receive(connection, &hbase__scan_response__descriptor, &cells, &error);
    g_assert((reply != NULL) != (error != NULL));
    for (DrvCell cell, again; drv_cell_take(&cell, &cells);) {
        g_autoptr(GByteArray) block = g_byte_array_new();
        drv_cell_append(&cell, 0, block);
        DrvSlice rest = drv_slice_of_array(block);
        g_assert(drv_cell_take(&again, &rest) && drv_cell_equal(&cell, &again) &&
                 drv_cell_ttl(&cell) == drv_cell_ttl(&again));
    }
    close(peer);
}

static void read_challenge(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    int peer = -1;
    g_autoptr(DrvSocket) socket = socket_with(data, size, &peer);
    g_autoptr(GByteArray) challenge = drv_hbase_read_challenge(socket, &error);

    g_assert(!challenge || !error);
    close(peer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    DRV_AUTO_MESSAGE Hbase__TableSchema *message =
        drv_hbase_unpack_node(&hbase__table_schema__descriptor, (DrvSlice){data, size}, NULL);

    if (message) {
        g_autoptr(json_t) schema = drv_schema_from_message(message);
        DRV_AUTO_MESSAGE Hbase__TableSchema *sent = drv_schema_to_message(schema, "t");
        g_autoptr(json_t) again = drv_schema_from_message(sent);
        g_assert(drv_schema_is_valid(schema) && json_equal(schema, again));
    }
    read_reply(data, size);
    read_challenge(data, size);
    return 0;
}
