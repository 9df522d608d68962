/* hbase/client/rpc/cluster.h: one HBase cluster: its settings, and the connections to its servers. */
#pragma once
#include "base/retry.h"
#include "base/thread.h"
#include "hadoop/conf.h"
#include "hadoop/zookeeper.h"
#include "hbase/client/rpc/connection.h"
#include "hbase/client/rpc/login.h"
#include "hadoop/security/pem_file.h"

#define DRV_HBASE_ROUND_TRIP_KEY "drover.hbase.round.trip"

/* May be shared between threads. */
typedef struct {
    DrvRetry retry; /* to be copied for each operation */
    gint64 timeout, connect_timeout;
    _Atomic gint64 round_trip; /* the shortest time that it has taken to connect; 0 before that */
    gboolean is_round_trip_given;
    DrvHbaseLogin login;
    gboolean has_tls, accepts_any_host;
    DrvPemFile *authorities, *own_key; /* either may be NULL */

    /* The registry: ZooKeeper, or else servers to ask. */
    DrvMutex registry_mutex;
    DrvZooKeeper *zookeeper;
    char *znode;
    GStrv bootstrap;
    guint next_bootstrap;

    DrvMutex mutex;
    GQueue idle;
    char *master; /* the address that answered last, or NULL */
} DrvHbase;

/* Adds hbase-site.xml from the `given` directory, or if that is NULL from HBASE_CONF_DIR or HBASE_HOME. */
gboolean drv_hbase_load_conf(DrvConf *conf, const char *given, GError **error);

/* Nothing is contacted yet. */
DrvHbase *drv_hbase_new(DrvConf *conf, GError **error);
void drv_hbase_free(DrvHbase *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvHbase, drv_hbase_free)

/* A connection that is taken from the pool. */
typedef struct {
    DrvHbase *hbase;
    char *address; /* "host:port" */
    const char *service;
    DrvHbaseConnection *connection;
} DrvPooledConnection;

DrvPooledConnection *drv_hbase_acquire(DrvHbase *self, const char *address, const char *service, GError **error);

/* Keeps the connection for the next user, if it is sound. */
void drv_hbase_release(DrvPooledConnection *pooled);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvPooledConnection, drv_hbase_release)

/* One attempt at a call that carries no cells. */
gpointer drv_hbase_call(DrvHbase *self, const char *address, const char *service, const char *method,
                        const void *request, const ProtobufCMessageDescriptor *reply_type, GError **error);

/* As drv_retry_again(), but an error that has used up the attempts becomes final, so that retries do not multiply. */
gboolean drv_hbase_again(DrvRetry *retry, GError **error);
