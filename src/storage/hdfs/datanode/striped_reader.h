/* storage/hdfs/datanode/striped_reader.h: a range of an erasure-coded block group, rebuilt from parity where units are
 * lost. */
#pragma once
#include "storage/hdfs/datanode/block_reader.h"
#include "storage/hdfs/datanode/erasure.h"

/* As drv_block_read(). It allocates up to one cell for each unit. */
gboolean drv_striped_read(DrvBlockRead *read, const DrvErasure *erasure, GError **error);
