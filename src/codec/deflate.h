/* codec/deflate.h: the writing half of gzip, which shares its compressor with zlib streams. */
#pragma once
#include "codec/private.h"

#define DRV_DEFLATE_CHUNK DRV_MIB
#define DRV_DEFLATE_MEMORY (512 * DRV_KIB)

gboolean drv_gzip_pack(DrvCodecChunk *chunk);
gboolean drv_gzip_begin(DrvJoint *joint, GError **error);
gboolean drv_gzip_join(DrvJoint *joint, DrvCodecChunk *chunk, GError **error);
gboolean drv_gzip_end(DrvJoint *joint, GError **error);
