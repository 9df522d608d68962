#include "storage/hdfs/namenode/client.h"

#include "base/gate.h"
#include "base/rate.h"
#include "base/retry.h"
#include "base/text.h"
#include "base/thread.h"
#include "storage/hdfs/namenode/exception.h"
#include "storage/location/url.h"

#define DEFAULT_PORT 8020
#define CALL_TIMEOUT (60 * DRV_SECOND)
#define FIRST_ANSWER (8 * DRV_SECOND)       /* a wrong address should fail soon */
#define RETRY_CACHE_LIFE (480 * DRV_SECOND) /* the server forgets a call after ten minutes */
#define MAX_FAILOVER_TIMEOUT (RETRY_CACHE_LIFE / 2)

typedef struct {
    char *host;
    guint16 port;
} Address;

struct DrvNameNode {
    GArray *addresses; /* of Address */
    char *user, *name_service;
    DrvRpcClient client;
    DrvRpcLogin login;
    atomic_bool is_secure;
    gint64 connect_timeout, call_timeout, failover_timeout;
    gboolean has_no_limit; /* any call may take longer than `call_timeout`, as the slow ones may */
    _Atomic guint64 calls;
    _Atomic gint64 round_trip;
    atomic_bool answered; /* some NameNode has, at some time, if only to say that it is on standby */
    atomic_bool given_up; /* a call has waited in vain, so the others need not */
    DrvGate gate;
    DrvRate *rate; /* or NULL */

    DrvMutex mutex;
    guint current;
    guint64 failovers; /* so that the calls that saw one failure move on just once */
    DrvRpc *rpc;
    GError *connect_error; /* why the last connection could not be made */
};

static void address_clear(gpointer address)
{
    g_free(((Address *)address)->host);
}

static gboolean add_address(DrvNameNode *self, const char *text, GError **error)
{
    Address address = {.port = DEFAULT_PORT};

    address.host = drv_url_split_host(text, &address.port, error);
    if (address.host)
        g_array_append_val(self->addresses, address);
    return address.host != NULL;
}

static gboolean find_addresses(DrvNameNode *self, const char *authority, DrvConf *conf, GError **error)
{
    const char *ids = drv_conf_getf(conf, "dfs.ha.namenodes.%s", authority);

    if (!*authority) {
        drv_error_set(error, DRV_ERROR_USAGE, "the URL names no NameNode, and fs.defaultFS is not an HDFS address");
        return drv_hint(error, "write hdfs://HOST:PORT/PATH, or set HADOOP_CONF_DIR");
    }
    if (!ids)
        return add_address(self, drv_conf_getf(conf, "dfs.namenode.rpc-address.%s", authority) ?: authority, error);

    self->name_service = g_strdup(authority);
    g_auto(GStrv) names = g_strsplit(ids, ",", -1);
    for (char **name = names; *name; name++) {
        if (!*g_strstrip(*name))
            continue;
        const char *address = drv_conf_getf(conf, "dfs.namenode.rpc-address.%s.%s", authority, *name);
        if (!address)
            return drv_fail(error, DRV_ERROR_FAILED, "the configuration lacks dfs.namenode.rpc-address.%s.%s",
                            authority, *name);
        if (!add_address(self, address, error))
            return FALSE;
    }
    return self->addresses->len > 0 ||
           drv_fail(error, DRV_ERROR_FAILED, "dfs.ha.namenodes.%s names no NameNode", authority);
}

static gboolean prepare_login(DrvNameNode *self, const DrvIdentity *identity, DrvConf *conf, GError **error)
{
    g_auto(GStrv) services = identity->tokens->len > 0 ? drv_namenode_services(self) : NULL;
    const DrvToken *token =
        services ? drv_tokens_find(identity->tokens, DRV_HDFS_TOKEN, (const char *const *)services) : NULL;

    self->client.proxy_user = identity->proxy_user;
    if (!identity->uses_kerberos && !token)
        return TRUE;
    self->client.login = &self->login;
    gboolean ok = drv_rpc_login_init(&self->login, identity, "dfs.namenode.kerberos.principal", conf, error);
    self->login.token = token;
    return ok;
}

/* A job may have several clients of one NameNode, as when it copies within a cluster. The limit is for all together. */
static DrvRate *shared_rate(const DrvNameNode *self, guint64 calls_per_second)
{
    static DrvMutex mutex;
    static GHashTable *rates;
    const Address *first = &g_array_index(self->addresses, Address, 0);
    g_autofree char *key = g_strdup_printf("%s:%u %" G_GUINT64_FORMAT, first->host, first->port, calls_per_second);

    DRV_GUARD(&mutex);
    rates = rates ?: g_hash_table_new(g_str_hash, g_str_equal);
    if (!g_hash_table_contains(rates, key))
        g_hash_table_insert(rates, g_strdup(key), DRV_NEW(DrvRate, .limit = drv_bandwidth_constant(calls_per_second)));
    return g_hash_table_lookup(rates, key);
}

DrvNameNode *drv_namenode_new(const char *authority, const DrvIdentity *identity, DrvConf *conf, GError **error)
{
    DrvNameNode *self = g_new0(DrvNameNode, 1);
    gint64 failover_timeout = drv_conf_get_duration(conf, "drover.failover.timeout", DRV_SECOND, 120 * DRV_SECOND);

    self->addresses = g_array_new(FALSE, FALSE, sizeof(Address));
    g_array_set_clear_func(self->addresses, address_clear);
    self->client.user = self->user = identity->proxy_user ? g_strdup(drv_hadoop_user()) : drv_identity_user(identity);
    self->client.protocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
    self->connect_timeout = drv_conf_get_duration(conf, "ipc.client.connect.timeout", DRV_MS, 5 * DRV_SECOND);
    self->call_timeout = drv_conf_get_duration(conf, "ipc.client.rpc-timeout.ms", DRV_MS, CALL_TIMEOUT);
    self->has_no_limit = self->call_timeout <= 0;
    self->call_timeout = self->has_no_limit ? CALL_TIMEOUT : self->call_timeout;
    self->failover_timeout = MIN(failover_timeout, MAX_FAILOVER_TIMEOUT);
    if (!find_addresses(self, authority, conf, error) || !prepare_login(self, identity, conf, error) ||
        !drv_random_bytes(self->client.id, sizeof self->client.id, error))
        g_clear_pointer(&self, drv_namenode_free);
    guint64 rate = g_ascii_strtoull(drv_conf_get(conf, "drover.max.rpc.rate") ?: "", NULL, 10);
    if (self && rate > 0)
        self->rate = shared_rate(self, rate);
    return self;
}

void drv_namenode_free(DrvNameNode *self)
{
    g_clear_pointer(&self->rpc, drv_rpc_unref);
    g_clear_error(&self->connect_error);
    g_array_unref(self->addresses);
    drv_rpc_login_clear(&self->login);
    g_free(self->name_service);
    g_free(self->user);
    g_free(self);
}

GStrv drv_namenode_addresses(const DrvNameNode *self)
{
    GStrv texts = g_new0(char *, self->addresses->len + 1);

    for (guint i = 0; i < self->addresses->len; i++) {
        const Address *address = &g_array_index(self->addresses, Address, i);
        g_autofree char *numeric = drv_socket_resolve(address->host);
        texts[i] = g_strdup_printf("%s:%u", numeric, address->port);
    }
    return texts;
}

GStrv drv_namenode_names(DrvNameNode *self, guint *current)
{
    GStrv texts = g_new0(char *, self->addresses->len + 1);

    for (guint i = 0; i < self->addresses->len; i++) {
        const Address *address = &g_array_index(self->addresses, Address, i);
        texts[i] = drv_socket_address(address->host, address->port);
    }
    DRV_GUARD(&self->mutex);
    if (current)
        *current = self->current;
    return texts;
}

GStrv drv_namenode_services(const DrvNameNode *self)
{
    const Address *only = &g_array_index(self->addresses, Address, 0);
    g_auto(GStrv) numeric = self->name_service ? NULL : drv_namenode_addresses(self);
    GStrv names = g_new0(char *, 3);

    names[0] = numeric ? g_strdup(*numeric) : g_strconcat("ha-hdfs:", self->name_service, NULL);
    names[1] = numeric ? g_strdup_printf("%s:%u", only->host, only->port) : NULL;
    return names;
}

const DrvToken *drv_namenode_token(const DrvNameNode *self)
{
    return self->login.token;
}

void drv_namenode_ignore_token(DrvNameNode *self)
{
    self->login.token = NULL;
}

gboolean drv_namenode_is_secure(const DrvNameNode *self)
{
    return self->is_secure;
}

gint64 drv_namenode_round_trip(const DrvNameNode *self)
{
    return self->round_trip;
}

static void note_call_time(DrvNameNode *self, gint64 time)
{
    if (self->round_trip == 0 || time < self->round_trip)
        self->round_trip = MAX(time, 1);
}

/* The mutex is held. */
static void next_namenode(DrvNameNode *self)
{
    g_clear_pointer(&self->rpc, drv_rpc_unref);
    self->current = (self->current + 1) % self->addresses->len;
    self->failovers++;
}

static void fail_over(DrvNameNode *self, guint64 failovers)
{
    DRV_GUARD(&self->mutex);
    if (self->failovers == failovers)
        next_namenode(self);
}

static guint64 count_failovers(DrvNameNode *self)
{
    DRV_GUARD(&self->mutex);
    return self->failovers;
}

/* Callers that queued behind a failed attempt to connect share its failure. */
static DrvRpc *connection(DrvNameNode *self, guint64 *failovers, GError **error)
{
    DRV_GUARD(&self->mutex);
    const Address *address = &g_array_index(self->addresses, Address, self->current);

    if (self->rpc && drv_rpc_is_broken(self->rpc)) /* the server drops idle connections */
        g_clear_pointer(&self->rpc, drv_rpc_unref);
    if (!self->rpc && (self->failovers == *failovers || !drv_error_is(self->connect_error, DRV_ERROR_TRANSIENT))) {
        g_clear_error(&self->connect_error);
        DrvSocket *socket =
            drv_socket_connect(address->host, address->port, self->connect_timeout,
                               self->answered ? self->call_timeout : FIRST_ANSWER, &self->connect_error);
        self->rpc = socket ? drv_rpc_new(socket, address->host, &self->client, &self->connect_error) : NULL;
        *failovers = self->failovers;
        if (self->rpc)
            self->is_secure = drv_rpc_method(self->rpc) != DRV_LOGIN_SIMPLE;
        else
            next_namenode(self);
    }
    if (!self->rpc) {
        g_propagate_error(error, g_error_copy(self->connect_error));
        return NULL;
    }
    *failovers = self->failovers;
    return drv_rpc_ref(self->rpc);
}

/* Their time grows with the tree. Sending one again would only start that work a second time. */
static gboolean is_slow(const char *method)
{
    static const char *const methods[] = {"getContentSummary",
                                          "getQuotaUsage",
                                          "getSnapshotDiffReport",
                                          "getSnapshotDiffReportListing",
                                          "deleteSnapshot",
                                          "delete",
                                          "setQuota",
                                          NULL};

    return g_strv_contains(methods, method);
}

/* This call takes no lock, so a NameNode that is at work answers it, and one that hangs does not. */
static gboolean is_alive(DrvRpc *rpc, gpointer data)
{
    DrvNameNode *self = data;
    g_auto(DrvRemoteException) exception = {0};
    g_autoptr(GError) error = NULL;
    const DrvRpcCall call = {"getServerDefaults", &(Hdfs__EmptyMessage)HDFS__EMPTY_MESSAGE__INIT,
                             &hdfs__empty_message__descriptor, (gint32)(self->calls++ & G_MAXINT32),
                             .timeout = self->call_timeout};
    DRV_AUTO_MESSAGE Hdfs__EmptyMessage *reply = drv_rpc_call(rpc, &call, &exception, &error);

    /* After a cancel, the wait ends by itself. */
    return reply || exception.class_name || drv_error_is(error, DRV_ERROR_CANCELLED);
}

static gpointer attempt(DrvNameNode *self, DrvRpcCall *call, DrvRetryAction *action, char **trace, GError **error)
{
    g_auto(DrvRemoteException) exception = {0};
    guint64 failovers = count_failovers(self);
    g_autoptr(DrvRpc) rpc = connection(self, &failovers, error);

    call->timeout = self->answered ? self->call_timeout : MIN(self->call_timeout, FIRST_ANSWER);
    call->is_alive = self->answered && (self->has_no_limit || is_slow(call->method)) ? is_alive : NULL;
    call->data = self;
    gint64 sent = g_get_monotonic_time();
    gpointer reply = rpc ? drv_rpc_call(rpc, call, &exception, error) : NULL;
    if (reply)
        note_call_time(self, g_get_monotonic_time() - sent);
    if (reply || exception.class_name || drv_rpc_login_met_standby(*error))
        self->answered = TRUE;
    if (reply)
        return reply;
    if (exception.class_name)
        *action = drv_hdfs_translate(&exception, error);
    else if (!rpc && drv_error_is(*error, DRV_ERROR_DENIED))
        drv_error_recode(error, DRV_ERROR_UNREACHABLE); /* without a login, nothing else can succeed either */
    else
        *action = drv_error_is(*error, DRV_ERROR_CANCELLED) ? DRV_ACTION_FAIL_CALL : DRV_ACTION_FAIL_OVER;
    if (trace && *action == DRV_ACTION_FAIL_CALL)
        *trace = g_steal_pointer(&exception.text);
    if (*action == DRV_ACTION_FAIL_OVER)
        fail_over(self, failovers);
    return NULL;
}

/* With ipc.PORT.backoff.enable, a NameNode whose call queue is full says so. */
static gpointer attempt_in_turn(DrvNameNode *self, DrvRpcCall *call, DrvRetryAction *action, char **trace,
                                GError **error)
{
    guint64 ticket = 0;

    /* A lease must be renewed in time, however many calls are waiting. */
    if (self->rate && !g_str_equal(call->method, "renewLease") && !drv_rate_take(self->rate, 1, error))
        return NULL;
    if (!drv_gate_enter(&self->gate, &ticket, error))
        return NULL;
    gint64 sent = g_get_monotonic_time();
    gpointer reply = attempt(self, call, action, trace, error);
    gboolean is_throttled = *action == DRV_ACTION_RETRY_CALL && strstr((*error)->message, "too busy");
    drv_gate_leave(&self->gate, ticket, is_throttled,
                   reply && !is_slow(call->method) ? g_get_monotonic_time() - sent : 0);
    return reply;
}

static void give_up(DrvNameNode *self, const GError *last, DrvRetryAction action, GError **error)
{
    if (action == DRV_ACTION_RETRY_CALL) {
        drv_error_set(error, DRV_ERROR_FAILED, "the NameNode is still not ready: %s", last->message);
        return;
    }
    self->given_up = TRUE;
    drv_error_set(error, DRV_ERROR_UNREACHABLE, "no active NameNode answers: %s", last->message);
    drv_error_set_hint(error,
                       self->answered
                           ? "check the NameNodes (hdfs haadmin -getAllServiceState), then run the same command again"
                           : "check the host and the RPC port (often 8020); a name service needs HADOOP_CONF_DIR");
}

static gpointer call_with_retries(DrvNameNode *self, const char *method, const void *request,
                                  const ProtobufCMessageDescriptor *reply_type, char **trace, GError **error)
{
    DrvRpcCall call = {
        .method = method, .request = request, .reply_type = reply_type, .id = (gint32)(self->calls++ & G_MAXINT32)};
    DrvRetry retry = {.pause = 10 * DRV_MS, .max_pause = DRV_SECOND};
    gint64 first_sent = g_get_monotonic_time(), deadline = 0;

    for (;; call.resends++) {
        g_autoptr(GError) local = NULL;
        DrvRetryAction action = DRV_ACTION_FAIL_CALL;
        gpointer reply = attempt_in_turn(self, &call, &action, trace, &local);
        if (reply) {
            self->given_up = FALSE;
            return reply;
        }
        if (action == DRV_ACTION_FAIL_CALL)
            return drv_propagate_null(error, &local);
        gint64 now = g_get_monotonic_time();
        gboolean tried_all = (guint)call.resends + 1 >= self->addresses->len;
        deadline = deadline ?: now + self->failover_timeout;
        gboolean has_waited_enough = !self->answered || self->given_up || now > deadline;
        if ((tried_all && has_waited_enough) || now > first_sent + RETRY_CACHE_LIFE) {
            give_up(self, local, action, error);
            return NULL;
        }
        drv_debug("sending %s again: %s", method, local->message);
        if (tried_all && !drv_retry_pause(&retry, error))
            return NULL;
    }
}

gpointer drv_namenode_call(DrvNameNode *self, const char *method, const void *request,
                           const ProtobufCMessageDescriptor *reply_type, GError **error)
{
    return call_with_retries(self, method, request, reply_type, NULL, error);
}

gboolean drv_namenode_do(DrvNameNode *self, const char *method, const void *request, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__EmptyMessage *reply =
        drv_namenode_call(self, method, request, &hdfs__empty_message__descriptor, error);

    return reply != NULL;
}

gboolean drv_namenode_ask(DrvNameNode *self, const char *method, const void *request, gboolean *answer, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__BooleanResponse *reply =
        drv_namenode_call(self, method, request, &hdfs__boolean_response__descriptor, error);

    *answer = reply && reply->result;
    return reply != NULL;
}

char *drv_namenode_trace(DrvNameNode *self, const char *method, const void *request, GError **error)
{
    g_autoptr(GError) local = NULL;
    char *trace = NULL;
    gpointer reply = call_with_retries(self, method, request, &hdfs__empty_message__descriptor, &trace, &local);

    drv_message_free(reply);
    if (reply || trace)
        return trace ?: g_strdup("");
    return drv_propagate_null(error, &local);
}
