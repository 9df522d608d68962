/* codec/data_block.h: one compressed block of an Avro, ORC or Parquet file. */
#pragma once
#include "base/units.h"
#include "codec/gather.h"

#define DRV_MAX_DATA_BLOCK (30 * DRV_MIB)

gboolean drv_fail_damaged(GError **error);

/* Appends the plain bytes of one block. `codec` is "none", one of codec/codec.h, or "raw-" and deflate, snappy, lz4
 * or lzo. `room` is the most that the last two may give. */
gboolean drv_block_expand(const char *codec, DrvInput packed, guint64 room, GByteArray *plain, GError **error);
