/* codec/lzo.h: LZO1X blocks. The library is under the GPL, so drover is not linked to it: it is looked for when a
 * file needs it, unless the build leaves that out. */
#pragma once
#include <glib.h>

#define DRV_LZO_CHUNK 245693 /* what fits the 256 KiB buffer of Hadoop's reader at worst */
#define DRV_LZO_MEMORY ((gsize)16384 * sizeof(void *))

/* The others may be called once this has succeeded. */
gboolean drv_lzo_load(GError **error);

/* Adds the block for `plain` to `packed`. */
gboolean drv_lzo_compress(const GByteArray *plain, GByteArray *packed);

/* The number of bytes put at `plain`, or -1 if the block is invalid or they do not fit. */
gssize drv_lzo_expand(const guint8 *packed, gsize length, guint8 *plain, gsize room);
