/* storage/hdfs/namenode/client.h: calls to whichever NameNode of a cluster is active. */
#pragma once
#include "hadoop/conf.h"
#include "hadoop/rpc.h"
#include "storage/hdfs/hdfs.pb-c.h"
#include "storage/hdfs/security.pb-c.h"

typedef struct DrvNameNode DrvNameNode; /* may be shared between threads */

#define DRV_HDFS_TOKEN "HDFS_DELEGATION_TOKEN"

/* `identity` must outlive the result. */
DrvNameNode *drv_namenode_new(const char *authority, const DrvIdentity *identity, DrvConf *conf, GError **error);
void drv_namenode_free(DrvNameNode *self);

/* The token that it logs in with, or NULL. */
const DrvToken *drv_namenode_token(const DrvNameNode *self);

/* Before the first call: has it log in by Kerberos all the same. */
void drv_namenode_ignore_token(DrvNameNode *self);

/* The numeric address and port of each NameNode. */
GStrv drv_namenode_addresses(const DrvNameNode *self);

/* The same as they are configured. `current`, if not NULL, gets the index of the one that calls go to. */
GStrv drv_namenode_names(DrvNameNode *self, guint *current);

/* The names under which a token may stand for this cluster; the usual one first. */
GStrv drv_namenode_services(const DrvNameNode *self);

/* Whether the latest connection began with a login. */
gboolean drv_namenode_is_secure(const DrvNameNode *self);

/* The shortest time that a call has taken, in microseconds; 0 before the first. */
gint64 drv_namenode_round_trip(const DrvNameNode *self);

/* Resends, with the same ids, through lost connections, failovers and a busy server, so that a call runs at most
 * once. DRV_ERROR_UNREACHABLE when no NameNode answers in time. */
gpointer drv_namenode_call(DrvNameNode *self, const char *method, const void *request,
                           const ProtobufCMessageDescriptor *reply_type, GError **error);

/* For a reply that holds nothing of interest. */
gboolean drv_namenode_do(DrvNameNode *self, const char *method, const void *request, GError **error);

/* For a reply that holds one boolean. */
gboolean drv_namenode_ask(DrvNameNode *self, const char *method, const void *request, gboolean *answer, GError **error);

/* The server's stack trace for a call that is meant to fail; "" if it does not. */
char *drv_namenode_trace(DrvNameNode *self, const char *method, const void *request, GError **error);
