/* hadoop/zookeeper.h: reading the nodes in which services announce themselves. No watches. */
#pragma once
#include "hadoop/security/identity.h"

typedef struct DrvZooKeeper DrvZooKeeper; /* one thread at a time */

#define DRV_ZOOKEEPER_PRINCIPAL_KEY "zookeeper.server.principal"

/* `quorum` is "host[:port],…[/root]"; a host without a port gets `default_port`. Nothing is contacted yet. */
DrvZooKeeper *drv_zookeeper_new(const char *quorum, guint16 default_port, gint64 timeout);
void drv_zookeeper_free(DrvZooKeeper *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvZooKeeper, drv_zookeeper_free)

/* Lets it log in, once the quorum demands that or a node is protected. `identity` must outlive `self`. `principal` is
 * the members', with _HOST for their names; NULL is "zookeeper/_HOST". */
void drv_zookeeper_allow_kerberos(DrvZooKeeper *self, const DrvIdentity *identity, const char *principal);

/* Each tries the members in turn, which share the timeout, and can be cancelled. A missing node is
 * DRV_ERROR_NOT_FOUND, a protected one DRV_ERROR_DENIED, and a quorum that does not answer DRV_ERROR_TRANSIENT. */
GBytes *drv_zookeeper_read(DrvZooKeeper *self, const char *path, GError **error);

/* The names of the children, in any order. */
GStrv drv_zookeeper_list(DrvZooKeeper *self, const char *path, GError **error);
