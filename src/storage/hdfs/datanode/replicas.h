/* storage/hdfs/datanode/replicas.h: the DataNodes that hold, or are to hold, one block. A striped group has one such
 * block for each of its units. */
#pragma once
#include "hadoop/message.h"
#include "storage/hdfs/hdfs.pb-c.h"

#include <glib.h>

#define DRV_MAX_REPLICAS 32 /* further ones are not tried */

typedef struct {
    Hdfs__ExtendedBlock block;
    const Hdfs__LocatedBlock *placement; /* borrowed */
    guint count;
    guint slots[DRV_MAX_REPLICAS]; /* indices into the placement's lists */
} DrvReplicas;

DrvReplicas drv_replicas_of_block(const Hdfs__LocatedBlock *placement);
DrvReplicas drv_replicas_of_unit(const Hdfs__LocatedBlock *placement, guint unit, guint64 length);

Hdfs__DatanodeInfo *drv_replicas_node(const DrvReplicas *self, guint index);

/* The block with the token for one replica. It borrows from `self`. */
Hdfs__BaseHeader drv_replicas_target(const DrvReplicas *self, guint index);
