/* hbase/client/rpc/connection.h: one RPC connection with one call at a time. Sending and receiving are separate steps,
 * so that the server works while its caller does. It does not retry. */
#pragma once
#include "hadoop/message.h"
#include "hbase/client/key.h"
#include "hbase/client/wire.pb-c.h"

typedef struct DrvHbaseConnection DrvHbaseConnection; /* one thread at a time */

#define DRV_HBASE_REGION_SERVICE "ClientService"
#define DRV_HBASE_MASTER_SERVICE "MasterService"
#define DRV_HBASE_REGISTRY_SERVICE "ClientMetaService"

/* Takes over `socket` after drv_hbase_log_in(), and sends the connection header. `timeout` tells the server how long we
 * wait for each reply. */
DrvHbaseConnection *drv_hbase_connection_new(DrvSocket *socket, const char *service, const char *user, gint64 timeout,
                                             GError **error);
void drv_hbase_connection_free(DrvHbaseConnection *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvHbaseConnection, drv_hbase_connection_free)

gboolean drv_hbase_send(DrvHbaseConnection *self, const char *method, const void *request, DrvSlice cells,
                        GError **error);

/* The reply to the call that was sent. `cells` may be NULL; its block is valid until the next receive. */
gpointer drv_hbase_receive(DrvHbaseConnection *self, const ProtobufCMessageDescriptor *type, DrvSlice *cells,
                           GError **error);

/* The same in two steps, so that the reply is known before its cells have arrived. */
gpointer drv_hbase_receive_message(DrvHbaseConnection *self, const ProtobufCMessageDescriptor *type, gsize *cell_bytes,
                                   GError **error);
gboolean drv_hbase_receive_cells(DrvHbaseConnection *self, DrvSlice *cells, GError **error);

/* Whether it can take a new call: none is under way, and the server has not hung up. Frees the last reply's cells. */
gboolean drv_hbase_connection_make_idle(DrvHbaseConnection *self);

static inline ProtobufCBinaryData drv_slice_to_field(DrvSlice slice)
{
    return (ProtobufCBinaryData){slice.length, slice.data ? (guint8 *)slice.data : (guint8 *)""};
}

static inline DrvSlice drv_slice_of_field(ProtobufCBinaryData field)
{
    return (DrvSlice){field.data, field.len};
}

static inline Hbase__RegionSpecifier drv_hbase_region_name(DrvSlice name)
{
    return (Hbase__RegionSpecifier){PROTOBUF_C_MESSAGE_INIT(&hbase__region_specifier__descriptor), 1,
                                    drv_slice_to_field(name)};
}
