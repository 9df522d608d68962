#include "storage/hdfs/datanode/replicas.h"

DrvReplicas drv_replicas_of_block(const Hdfs__LocatedBlock *placement)
{
    DrvReplicas self = {
        .block = *placement->b, .placement = placement, .count = MIN(placement->n_locs, DRV_MAX_REPLICAS)};

    for (guint i = 0; i < self.count; i++)
        self.slots[i] = i;
    return self;
}

/* The lists may have gaps and repeats. */
DrvReplicas drv_replicas_of_unit(const Hdfs__LocatedBlock *placement, guint unit, guint64 length)
{
    DrvReplicas self = {.block = *placement->b, .placement = placement};

    self.block.block_id += unit;
    self.block.has_num_bytes = TRUE;
    self.block.num_bytes = length;
    for (guint i = 0; i < MIN(placement->n_locs, placement->block_indices.len) && self.count < DRV_MAX_REPLICAS; i++) {
        if (placement->block_indices.data[i] == unit)
            self.slots[self.count++] = i;
    }
    return self;
}

Hdfs__DatanodeInfo *drv_replicas_node(const DrvReplicas *self, guint index)
{
    return self->placement->locs[self->slots[index]];
}

Hdfs__BaseHeader drv_replicas_target(const DrvReplicas *self, guint index)
{
    const Hdfs__LocatedBlock *placement = self->placement;
    guint slot = self->slots[index];

    return (Hdfs__BaseHeader){DRV_MESSAGE(hdfs__base_header), .block = (Hdfs__ExtendedBlock *)&self->block,
                              .token = slot < placement->n_block_tokens ? placement->block_tokens[slot]
                                                                        : placement->block_token};
}
