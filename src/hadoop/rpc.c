#include "hadoop/rpc.h"

#include "base/bytes.h"
#include "base/thread.h"

#include "hadoop/ipc.pb-c.h"

#define KIND_PROTOBUF 2
#define ID_CONNECTION_CONTEXT (-3)
#define WITH_SASL 0xdf
enum { STATUS_SUCCESS, STATUS_ERROR, STATUS_FATAL };

typedef struct {
    DrvCond answered;
    GByteArray *frame; /* the whole reply, once it is here */
} Waiter;

struct DrvRpc {
    atomic_int references;
    const DrvRpcClient *client;
    DrvSocket *socket;
    DrvThread *receiver;
    DrvLoginMethod method;

    DrvMutex mutex;
    GHashTable *waiters; /* call id -> Waiter */
    GByteArray *outbox;  /* calls that the thread now sending will send next */
    gboolean is_sending;
    GError *unsent;           /* why a send failed */
    GError *failure;          /* set once, when the connection ends */
    DrvRemoteException fatal; /* set with it, if the server said why */
};

const char *drv_hadoop_user(void)
{
    const char *name = g_getenv("HADOOP_USER_NAME");

    return name && *name ? name : g_get_user_name();
}

void drv_remote_exception_clear(DrvRemoteException *self)
{
    g_clear_pointer(&self->class_name, g_free);
    g_clear_pointer(&self->text, g_free);
}

static DrvRemoteException exception_of(const Ipc__RpcResponseHeader *header)
{
    return (DrvRemoteException){g_strdup(header->exception_class_name ?: "Exception"),
                                g_strdup(header->error_msg ?: "")};
}

static void wake(G_GNUC_UNUSED gpointer id, gpointer waiter, G_GNUC_UNUSED gpointer data)
{
    pthread_cond_signal(&((Waiter *)waiter)->answered);
}

/* Takes `failure`. The mutex is held. */
static void end_connection(DrvRpc *self, GError *failure)
{
    if (self->failure) {
        g_error_free(failure);
        return;
    }
    self->failure = failure;
    drv_socket_shutdown(self->socket);
    g_hash_table_foreach(self->waiters, wake, NULL);
}

static gboolean receive_one(DrvRpc *self, GError **error)
{
    g_autoptr(GByteArray) frame = drv_frame_read(self->socket, drv_socket_read, error);

    if (!frame)
        return FALSE;
    const guint8 *data = frame->data;
    gsize length = frame->len;
    DRV_AUTO_MESSAGE Ipc__RpcResponseHeader *header =
        drv_message_take(&ipc__rpc_response_header__descriptor, &data, &length, error);
    if (!header)
        return FALSE;

    DRV_GUARD(&self->mutex);
    if (header->status == STATUS_FATAL) {
        self->fatal = exception_of(header);
        return drv_fail(error, DRV_ERROR_TRANSIENT, "%s ended the connection", drv_socket_peer(self->socket));
    }
    Waiter *waiter = g_hash_table_lookup(self->waiters, GINT_TO_POINTER((gint32)header->call_id));
    if (waiter && !waiter->frame) {
        waiter->frame = g_steal_pointer(&frame);
        pthread_cond_signal(&waiter->answered);
    }
    return TRUE;
}

static void receive(gpointer data)
{
    DrvRpc *self = data;
    GError *failure = NULL;

    drv_context_enter(NULL); /* a cancelled job still needs replies, to clean up */
    while (receive_one(self, &failure))
        ;
    DRV_GUARD(&self->mutex);
    end_connection(self, failure);
}

/* Appends a frame: its length, the call's header, and one or two messages. */
static void append_frame(GByteArray *out, const DrvRpc *self, gint32 id, gint32 resends, const void *first,
                         const void *second)
{
    guint start = out->len;
    Ipc__RpcRequestHeader header = {
        DRV_MESSAGE(ipc__rpc_request_header), .rpc_kind = KIND_PROTOBUF, .call_id = id, .retry_count = resends,
        .client_id = (ProtobufCBinaryData){sizeof self->client->id, (guint8 *)self->client->id}};

    g_byte_array_set_size(out, start + 4);
    drv_message_append(out, &header);
    drv_message_append(out, first);
    if (second)
        drv_message_append(out, second);
    drv_store_be32(out->data + start, out->len - start - 4);
}

/* After a login the server knows who we are, and needs a name only to act for someone else. */
static gboolean open_connection(DrvRpc *self, const char *host, GError **error)
{
    const DrvRpcClient *client = self->client;
    const guint8 opening[] = {
        'h', 'r', 'p', 'c', 9, 0, client->login ? WITH_SASL : 0}; /* version 9, no service class */
    g_autoptr(GByteArray) out = g_byte_array_append(g_byte_array_new(), opening, client->login ? 0 : sizeof opening);

    if (client->login && !(drv_socket_write(self->socket, opening, sizeof opening, error) &&
                           drv_rpc_log_in(client->login, self->socket, host, &self->method, error)))
        return FALSE;
    gboolean is_simple = self->method == DRV_LOGIN_SIMPLE;
    Ipc__UserInformation caller = {DRV_MESSAGE(ipc__user_information),
                                   .effective_user = (char *)(client->proxy_user ?: client->user),
                                   .real_user = is_simple && client->proxy_user ? (char *)client->user : NULL};
    Ipc__IpcConnectionContext context = {
        DRV_MESSAGE(ipc__ipc_connection_context),
        .user_info = is_simple || (client->proxy_user && self->method == DRV_LOGIN_KERBEROS) ? &caller : NULL,
        .protocol = (char *)client->protocol};
    append_frame(out, self, ID_CONNECTION_CONTEXT, -1, &context, NULL);
    drv_socket_set_timeout(self->socket, 0);
    return drv_socket_write(self->socket, out->data, out->len, error);
}

DrvLoginMethod drv_rpc_method(const DrvRpc *self)
{
    return self->method;
}

DrvRpc *drv_rpc_new(DrvSocket *socket, const char *host, const DrvRpcClient *client, GError **error)
{
    g_autoptr(DrvRpc) self = DRV_NEW(DrvRpc, .references = 1, .client = client, .socket = socket,
                                     .outbox = g_byte_array_new(), .waiters = g_hash_table_new(NULL, NULL));

    if (open_connection(self, host, error))
        self->receiver = drv_thread_new("rpc", receive, self, error);
    return self->receiver ? g_steal_pointer(&self) : NULL;
}

DrvRpc *drv_rpc_ref(DrvRpc *self)
{
    self->references++;
    return self;
}

void drv_rpc_unref(DrvRpc *self)
{
    if (--self->references > 0)
        return;
    drv_socket_shutdown(self->socket);
    g_clear_pointer(&self->receiver, drv_thread_join);
    drv_socket_free(self->socket);
    g_hash_table_unref(self->waiters);
    g_byte_array_unref(self->outbox);
    g_clear_error(&self->unsent);
    g_clear_error(&self->failure);
    drv_remote_exception_clear(&self->fatal);
    g_free(self);
}

gboolean drv_rpc_is_broken(DrvRpc *self)
{
    DRV_GUARD(&self->mutex);
    return self->failure != NULL;
}

/* The mutex is held. Calls that come while one thread is sending go out together, in that thread's next write. */
static void send_call(DrvRpc *self, const DrvRpcCall *call)
{
    Ipc__RequestHeader method = {DRV_MESSAGE(ipc__request_header), .method_name = (char *)call->method,
                                 .declaring_class_protocol_name = (char *)self->client->protocol,
                                 .client_protocol_version = 1};
    append_frame(self->outbox, self, call->id, call->resends, &method, call->request);
    if (self->is_sending)
        return;
    for (self->is_sending = TRUE; self->outbox->len > 0 && !self->unsent;) {
        g_autoptr(GByteArray) out = self->outbox;
        GError *error = NULL;
        self->outbox = g_byte_array_sized_new(1024);
        pthread_mutex_unlock(&self->mutex);
        drv_socket_write_within(self->socket, out->data, out->len, call->timeout, &error);
        pthread_mutex_lock(&self->mutex);
        self->unsent = error;
    }
    self->is_sending = FALSE;
}

/* The mutex is held. */
static gboolean may_wait_on(DrvRpc *self, const DrvRpcCall *call)
{
    if (!call->is_alive)
        return FALSE;
    pthread_mutex_unlock(&self->mutex);
    gboolean is_alive = call->is_alive(self, call->data);
    pthread_mutex_lock(&self->mutex);
    return is_alive;
}

static GByteArray *exchange(DrvRpc *self, const DrvRpcCall *call, DrvRemoteException *exception, GError **error)
{
    DRV_GRACE_SCOPE(); /* a call that is out is waited for, or it could undo the clean-up that follows it */
    Waiter waiter = {.answered = PTHREAD_COND_INITIALIZER};
    gboolean proceeds = TRUE;

    DRV_GUARD(&self->mutex);
    g_hash_table_insert(self->waiters, GINT_TO_POINTER(call->id), &waiter);
    send_call(self, call);

    /* After a failed send the receiver may be about to read why the server hung up, so it gets one slice. */
    for (gint64 waited = 0; proceeds && !waiter.frame && !self->failure; waited += DRV_WAIT_SLICE) {
        if (self->unsent && waited > 0)
            end_connection(self, g_error_copy(self->unsent));
        else if (waited >= call->timeout && may_wait_on(self, call))
            waited = 0;
        else if (waited >= call->timeout)
            end_connection(self, g_error_new(DRV_ERROR, DRV_ERROR_TRANSIENT, "%s did not answer within %d s",
                                             drv_socket_peer(self->socket), (int)(waited / DRV_SECOND)));
        else
            proceeds = drv_cond_wait(&waiter.answered, &self->mutex, error);
    }
    g_hash_table_remove(self->waiters, GINT_TO_POINTER(call->id));
    if (waiter.frame || !proceeds)
        return waiter.frame;
    if (self->fatal.class_name)
        *exception = (DrvRemoteException){g_strdup(self->fatal.class_name), g_strdup(self->fatal.text)};
    else
        g_propagate_error(error, g_error_copy(self->failure));
    return NULL;
}

gpointer drv_rpc_call(DrvRpc *self, const DrvRpcCall *call, DrvRemoteException *exception, GError **error)
{
    g_autoptr(GByteArray) frame = drv_proceed(error) ? exchange(self, call, exception, error) : NULL;

    if (!frame)
        return NULL;
    const guint8 *data = frame->data;
    gsize length = frame->len;
    DRV_AUTO_MESSAGE Ipc__RpcResponseHeader *header =
        drv_message_take(&ipc__rpc_response_header__descriptor, &data, &length, error);
    if (header && header->status == STATUS_SUCCESS)
        return drv_message_take(call->reply_type, &data, &length, error);
    if (header)
        *exception = exception_of(header);
    return NULL;
}
