#include "hbase/client/rpc/cluster.h"

#include "storage/location/url.h"
#include "base/tls.h"
#include "storage/location/tls_store.h"

#define MASTER_PORT 16000
#define MAX_IDLE 64
#define TLS_KEY "hbase.client.netty.tls.enabled"
#define TLS_PREFIX "hbase.rpc.tls."
#define SHORT_PAUSES 7                  /* the doubling takes so many to reach the longest pause */
#define LONGEST_PAUSE (10 * DRV_SECOND) /* with the default hbase.client.pause */
#define REPLAY_TIME (210 * DRV_SECOND)  /* for a dead server's log to be split and its regions to open */

gboolean drv_hbase_load_conf(DrvConf *conf, const char *given, GError **error)
{
    const char *directory = given ?: g_getenv("HBASE_CONF_DIR"), *home = g_getenv("HBASE_HOME");
    gboolean is_named = directory && *directory;
    g_autoptr(GError) local = NULL;

    if (!is_named && !(home && *home))
        return TRUE;
    g_autofree char *path =
        g_build_filename(is_named ? directory : home, is_named ? "" : "conf", "hbase-site.xml", NULL);
    if (drv_conf_load_file(conf, path, &local) || (!is_named && drv_error_is(local, DRV_ERROR_NOT_FOUND)))
        return TRUE;
    if (drv_error_is(local, DRV_ERROR_NOT_FOUND))
        drv_error_set_hint(&local, "%s must name the directory that holds hbase-site.xml",
                           given ? "the option" : "HBASE_CONF_DIR");
    return drv_propagate(error, &local);
}

static gboolean configure_tls(DrvHbase *self, DrvConf *conf, GError **error)
{
    self->has_tls = drv_conf_get_boolean(conf, TLS_KEY, FALSE);
    if (!self->has_tls)
        return TRUE;
    if (drv_conf_get_boolean(conf, TLS_PREFIX "clr", FALSE) || drv_conf_get_boolean(conf, TLS_PREFIX "ocsp", FALSE))
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, TLS_PREFIX "clr and " TLS_PREFIX "ocsp are not supported");
    self->accepts_any_host = !drv_conf_get_boolean(conf, "hbase.client.netty.tls.verify.server.hostname", TRUE);
    if (!drv_tls_store_load(&self->authorities, conf, TLS_PREFIX "truststore.location",
                            TLS_PREFIX "truststore.password", error))
        return FALSE;
    return drv_tls_store_load(&self->own_key, conf, TLS_PREFIX "keystore.location", TLS_PREFIX "keystore.password",
                              error);
}

/* The cluster notices a dead server only when its session in ZooKeeper ends, and recovery starts then. */
static guint64 retries_for_a_crash(DrvConf *conf)
{
    gint64 session = drv_conf_get_duration(conf, "zookeeper.session.timeout", DRV_MS, 90 * DRV_SECOND);

    return SHORT_PAUSES + session / LONGEST_PAUSE + REPLAY_TIME / LONGEST_PAUSE;
}

static gboolean use_zookeeper(DrvHbase *self, DrvConf *conf, const char *quorum, GError **error)
{
    guint64 port = drv_conf_get_size(conf, "hbase.zookeeper.property.clientPort", 2181);

    port = drv_conf_get_size(conf, "hbase.client.zookeeper.property.clientPort", port);
    if (!quorum) {
        drv_error_set(error, DRV_ERROR_USAGE, "no HBase cluster is configured");
        return drv_hint(error, "set HBASE_CONF_DIR, or give -D hbase.zookeeper.quorum=HOST[:PORT]");
    }
    if (port == 0 || port > G_MAXUINT16)
        return drv_fail(error, DRV_ERROR_USAGE, "ZooKeeper's clientPort is not a port");
    self->zookeeper = drv_zookeeper_new(quorum, port, self->connect_timeout);
    if (self->login.identity)
        drv_zookeeper_allow_kerberos(self->zookeeper, self->login.identity,
                                     drv_conf_get(conf, DRV_ZOOKEEPER_PRINCIPAL_KEY));
    self->znode = g_strdup(drv_conf_get(conf, "zookeeper.znode.parent") ?: "/hbase");
    return TRUE;
}

static gboolean choose_registry(DrvHbase *self, DrvConf *conf, GError **error)
{
    const char *kind = drv_conf_get(conf, "hbase.client.registry.impl");
    const char *quorum =
        drv_conf_get(conf, "hbase.client.zookeeper.quorum") ?: drv_conf_get(conf, "hbase.zookeeper.quorum");
    const char *masters = drv_conf_get(conf, "hbase.masters");
    const char *servers = drv_conf_get(conf, "hbase.client.bootstrap.servers") ?: masters;

    /* The site file of a standalone HBase often names no quorum. */
    if (kind ? g_str_has_suffix(kind, "ZKConnectionRegistry") : quorum || !servers)
        return use_zookeeper(self, conf, quorum ?: (drv_conf_get(conf, "hbase.rootdir") ? "127.0.0.1" : NULL), error);
    if (kind && g_str_has_suffix(kind, "MasterRegistry"))
        servers = masters;
    else if (kind && !g_str_has_suffix(kind, "RpcConnectionRegistry"))
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "hbase.client.registry.impl=%s needs a Java class", kind);
    if (!servers)
        return drv_fail(error, DRV_ERROR_USAGE, "%s needs hbase.client.bootstrap.servers or hbase.masters", kind);
    self->bootstrap = g_strsplit(servers, ",", -1);
    for (char **server = self->bootstrap; *server; server++)
        g_strstrip(*server);
    return TRUE;
}

DrvHbase *drv_hbase_new(DrvConf *conf, GError **error)
{
    g_autoptr(DrvHbase) self = g_new0(DrvHbase, 1);
    guint64 retries = drv_conf_get_size(conf, "hbase.client.retries.number", retries_for_a_crash(conf));

    self->retry.pause = drv_conf_get_duration(conf, "hbase.client.pause", DRV_MS, 100 * DRV_MS);
    self->retry.max_pause = 100 * MIN(self->retry.pause, 3600 * DRV_SECOND);
    self->retry.retries = MIN(retries, G_MAXINT32);
    self->timeout = drv_conf_get_duration(conf, "hbase.rpc.timeout", DRV_MS, 60 * DRV_SECOND);
    self->connect_timeout =
        drv_conf_get_duration(conf, "hbase.ipc.client.socket.timeout.connect", DRV_MS, 10 * DRV_SECOND);
    self->round_trip = drv_conf_get_duration(conf, DRV_HBASE_ROUND_TRIP_KEY, DRV_MS, 0);
    self->is_round_trip_given = self->round_trip > 0;
    if (!configure_tls(self, conf, error) || !drv_hbase_login_init(&self->login, conf, error) ||
        !choose_registry(self, conf, error) || !drv_conf_check(conf, error))
        return NULL;
    return g_steal_pointer(&self);
}

static void pooled_free(gpointer data)
{
    DrvPooledConnection *pooled = data;

    drv_hbase_connection_free(pooled->connection);
    g_free(pooled->address);
    g_free(pooled);
}

void drv_hbase_free(DrvHbase *self)
{
    g_queue_clear_full(&self->idle, pooled_free);
    g_clear_pointer(&self->zookeeper, drv_zookeeper_free);
    drv_hbase_login_clear(&self->login);
    drv_pem_file_unref(self->authorities);
    drv_pem_file_unref(self->own_key);
    g_strfreev(self->bootstrap);
    g_free(self->znode);
    g_free(self->master);
    g_free(self);
}

static DrvPooledConnection *take_idle(DrvHbase *self, const char *address, const char *service)
{
    DRV_GUARD(&self->mutex);
    for (GList *node = self->idle.head, *next = NULL; node; node = next) {
        DrvPooledConnection *pooled = node->data;
        next = node->next;
        if (!g_str_equal(pooled->address, address) || !g_str_equal(pooled->service, service))
            continue;
        g_queue_delete_link(&self->idle, node);
        if (drv_hbase_connection_make_idle(pooled->connection))
            return pooled;
        pooled_free(pooled);
    }
    return NULL;
}

static gboolean start_tls(const DrvHbase *self, DrvSocket *socket, const char *host, GError **error)
{
    const DrvTlsSettings settings = {drv_pem_file_path(self->authorities), drv_pem_file_path(self->own_key),
                                     self->accepts_any_host};

    if (drv_tls_start(socket, host, &settings, error))
        return TRUE;
    drv_error_set_hint(error,
                       "check " TLS_KEY ", " TLS_PREFIX "truststore.location and " TLS_PREFIX "keystore.location");
    return drv_prefix(error, "cannot start TLS with %s: ", drv_socket_peer(socket));
}

static DrvSocket *connect_timed(DrvHbase *self, const char *host, guint16 port, GError **error)
{
    gint64 started = g_get_monotonic_time();
    DrvSocket *socket = drv_socket_connect(host, port, self->connect_timeout, self->timeout, error);
    gint64 taken = g_get_monotonic_time() - started;

    DRV_GUARD(&self->mutex);
    if (socket && !self->is_round_trip_given && (self->round_trip == 0 || taken < self->round_trip))
        self->round_trip = taken;
    return socket;
}

static DrvHbaseConnection *connect_as(DrvHbase *self, const char *address, const char *service, DrvHbaseRole role,
                                      GError **error)
{
    guint16 port = MASTER_PORT;
    const char *user = NULL;
    g_autofree char *host = drv_url_split_host(address, &port, error);
    g_autoptr(DrvSocket) socket = host ? connect_timed(self, host, port, error) : NULL;

    if (!socket || (self->has_tls && !start_tls(self, socket, host, error)))
        return NULL;
    if (!drv_hbase_log_in(&self->login, socket, host, role, &user, error))
        return NULL;
    return drv_hbase_connection_new(g_steal_pointer(&socket), service, user, self->timeout, error);
}

/* The registry is served by masters and region servers alike, whose principals may differ. */
static DrvHbaseConnection *connect_for(DrvHbase *self, const char *address, const char *service, GError **error)
{
    DrvHbaseRole role = g_str_equal(service, DRV_HBASE_REGION_SERVICE) ? DRV_HBASE_REGION_SERVER : DRV_HBASE_MASTER;
    g_autoptr(GError) local = NULL;
    DrvHbaseConnection *connection = connect_as(self, address, service, role, &local);

    if (drv_error_is(local, DRV_ERROR_DENIED) && g_str_equal(service, DRV_HBASE_REGISTRY_SERVICE) &&
        g_strcmp0(self->login.principals[role], self->login.principals[DRV_HBASE_REGION_SERVER]) != 0)
        return connect_as(self, address, service, DRV_HBASE_REGION_SERVER, error);
    if (!connection)
        g_propagate_error(error, g_steal_pointer(&local));
    return connection;
}

DrvPooledConnection *drv_hbase_acquire(DrvHbase *self, const char *address, const char *service, GError **error)
{
    DrvPooledConnection *idle = take_idle(self, address, service);

    if (idle)
        return idle;
    DrvHbaseConnection *connection = connect_for(self, address, service, error);
    if (!connection)
        return NULL;
    const DrvPooledConnection pooled = {self, g_strdup(address), service, connection};
    return g_memdup2(&pooled, sizeof pooled);
}

void drv_hbase_release(DrvPooledConnection *pooled)
{
    DrvHbase *self = pooled->hbase;

    if (!drv_hbase_connection_make_idle(pooled->connection)) {
        pooled_free(pooled);
        return;
    }
    DRV_GUARD(&self->mutex);
    g_queue_push_head(&self->idle, pooled);
    if (self->idle.length > MAX_IDLE)
        pooled_free(g_queue_pop_tail(&self->idle));
}

gpointer drv_hbase_call(DrvHbase *self, const char *address, const char *service, const char *method,
                        const void *request, const ProtobufCMessageDescriptor *reply_type, GError **error)
{
    g_autoptr(DrvPooledConnection) pooled = drv_hbase_acquire(self, address, service, error);

    if (!pooled || !drv_hbase_send(pooled->connection, method, request, (DrvSlice){0}, error))
        return NULL;
    return drv_hbase_receive(pooled->connection, reply_type, NULL, error);
}

gboolean drv_hbase_again(DrvRetry *retry, GError **error)
{
    if (drv_retry_again(retry, error))
        return TRUE;
    if (drv_error_is(*error, DRV_ERROR_TRANSIENT))
        drv_error_recode(error, DRV_ERROR_UNREACHABLE);
    return FALSE;
}
