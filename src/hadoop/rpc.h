/* hadoop/rpc.h: one Hadoop RPC connection, with any number of calls in flight. It does not retry. */
#pragma once
#include "hadoop/message.h"
#include "hadoop/security/rpc_login.h"

typedef struct DrvRpc DrvRpc; /* may be shared between threads */

typedef struct {
    const char *protocol, *user;
    const char *proxy_user;   /* on whose behalf, or NULL */
    const DrvRpcLogin *login; /* NULL: simple authentication */
    guint8 id[16];            /* with a call's id, the key of the server's retry cache */
} DrvRpcClient;

typedef struct {
    const char *method;
    const void *request;
    const ProtobufCMessageDescriptor *reply_type;
    gint32 id, resends; /* a resend keeps its id, and no other call may ever use it */
    gint64 timeout;

    /* If set, it is asked whenever the timeout has passed, and the call goes on waiting for as long as it says so. */
    gboolean (*is_alive)(DrvRpc *rpc, gpointer data);
    gpointer data;
} DrvRpcCall;

/* What a server threw. */
typedef struct {
    char *class_name, *text;
} DrvRemoteException;

void drv_remote_exception_clear(DrvRemoteException *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvRemoteException, drv_remote_exception_clear)

/* Takes over `socket`, whose timeout holds for the login alone, and opens the connection to the server at `host`.
 * `client` must outlive the result. */
DrvRpc *drv_rpc_new(DrvSocket *socket, const char *host, const DrvRpcClient *client, GError **error);
DrvRpc *drv_rpc_ref(DrvRpc *self);
void drv_rpc_unref(DrvRpc *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvRpc, drv_rpc_unref)

/* The reply. Otherwise NULL, and either the server's answer in `exception` or the connection's failure in `error`;
 * in that case the call may or may not have run. */
gpointer drv_rpc_call(DrvRpc *self, const DrvRpcCall *call, DrvRemoteException *exception, GError **error);
gboolean drv_rpc_is_broken(DrvRpc *self);
DrvLoginMethod drv_rpc_method(const DrvRpc *self);

/* The user that simple authentication claims: HADOOP_USER_NAME, or else the login name. */
const char *drv_hadoop_user(void);
