/* hadoop/zookeeper.h: reading the nodes in which services announce themselves. No authentication, and no watches. */
#pragma once
#include <glib.h>

typedef struct DrvZooKeeper DrvZooKeeper; /* one thread at a time */

/* `quorum` is "host[:port],…"; a host without a port gets `default_port`. Nothing is contacted yet. */
DrvZooKeeper *drv_zookeeper_new(const char *quorum, guint16 default_port, gint64 timeout);
void drv_zookeeper_free(DrvZooKeeper *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvZooKeeper, drv_zookeeper_free)

/* Each waits at most the timeout, and can be cancelled. A missing node is DRV_ERROR_NOT_FOUND, a protected one
 * DRV_ERROR_DENIED, and a quorum that does not answer DRV_ERROR_TRANSIENT; the next call then connects anew. */
GBytes *drv_zookeeper_read(DrvZooKeeper *self, const char *path, GError **error);

/* The names of the children, in any order. */
GStrv drv_zookeeper_list(DrvZooKeeper *self, const char *path, GError **error);
