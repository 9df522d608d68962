/* A NameNode's reply, from its frame to the message or the exception in it. */
#include "fuzz.h"

#include "storage/hdfs/datanode/erasure.h"
#include "storage/hdfs/namenode/exception.h"
#include "storage/hdfs/datanode/replicas.h"

static void use_layout(const Hdfs__LocatedBlocks *layout)
{
    DrvErasure erasure;

    for (gsize i = 0; layout && i < layout->n_blocks && drv_erasure_init(&erasure, layout->ec_policy, NULL); i++) {
        const Hdfs__LocatedBlock *placement = layout->blocks[i];
        DrvReplicas replicas =
            erasure.data_units
                ? drv_replicas_of_unit(placement, 1, drv_erasure_unit_length(&erasure, 1, placement->b->num_bytes))
                : drv_replicas_of_block(placement);
        for (guint j = 0; j < replicas.count; j++)
            g_assert(drv_replicas_node(&replicas, j)->id && drv_replicas_target(&replicas, j).block);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const DrvRpcClient client = {.protocol = "protocol", .user = "user"};
    Hdfs__EmptyMessage request = HDFS__EMPTY_MESSAGE__INIT;
    const DrvRpcCall call = {.method = "method",
                             .request = &request,
                             .reply_type = &hdfs__get_block_locations_response__descriptor,
                             .timeout = 1000000};
    g_auto(DrvRemoteException) exception = {0};
    g_autoptr(GError) error = NULL;
    int peer = -1;
    g_autoptr(DrvRpc) rpc = drv_rpc_new(socket_with(data, size, &peer), "host", &client, NULL);
    DRV_AUTO_MESSAGE Hdfs__GetBlockLocationsResponse *reply = drv_rpc_call(rpc, &call, &exception, &error);

    if (exception.class_name)
        drv_hdfs_translate(&exception, &error);
    g_assert((reply != NULL) != (error != NULL));
    close(peer);

    /* The receiver may have read the reply before the call was made, so its parts are also tried directly. */
    DRV_AUTO_MESSAGE Hdfs__GetBlockLocationsResponse *located = drv_message_take(call.reply_type, &data, &size, NULL);
    drv_message_free(drv_message_take(&hdfs__get_listing_response__descriptor, &data, &size, NULL));
    use_layout(located ? located->locations : NULL);
    return 0;
}
