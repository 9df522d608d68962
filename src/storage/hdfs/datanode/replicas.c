#include "storage/hdfs/datanode/replicas.h"

DrvReplicas drv_replicas_of_block(const Hdfs__Placement *placement)
{
    DrvReplicas self = {
        .block = *placement->block, .placement = placement, .count = MIN(placement->n_nodes, DRV_MAX_REPLICAS)};

    for (guint i = 0; i < self.count; i++)
        self.slots[i] = i;
    return self;
}

/* The lists may have gaps and repeats. */
DrvReplicas drv_replicas_of_unit(const Hdfs__Placement *placement, guint unit, guint64 length)
{
    DrvReplicas self = {.block = *placement->block, .placement = placement};

    self.block.id += unit;
    self.block.has_length = TRUE;
    self.block.length = length;
    for (guint i = 0; i < MIN(placement->n_nodes, placement->units.len) && self.count < DRV_MAX_REPLICAS; i++) {
        if (placement->units.data[i] == unit)
            self.slots[self.count++] = i;
    }
    return self;
}

Hdfs__Node *drv_replicas_node(const DrvReplicas *self, guint index)
{
    return self->placement->nodes[self->slots[index]];
}

Hdfs__Target drv_replicas_target(const DrvReplicas *self, guint index)
{
    const Hdfs__Placement *placement = self->placement;
    Hdfs__Target target = HDFS__TARGET__INIT;
    guint slot = self->slots[index];

    target.block = (Hdfs__Block *)&self->block;
    target.token = slot < placement->n_unit_tokens ? placement->unit_tokens[slot] : placement->token;
    return target;
}
