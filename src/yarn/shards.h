/* yarn/shards.h: weighed items, cut into shards. The items wait on disk; memory grows with the shards alone. */
#pragma once
#include "yarn/task_file.h"

typedef struct DrvShards DrvShards; /* one thread at a time */

DrvShards *drv_shards_new(GError **error);
void drv_shards_free(DrvShards *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvShards, drv_shards_free)

gboolean drv_shards_add(DrvShards *self, const GByteArray *item, guint64 bytes, guint64 files, GError **error);

/* Writes at most `most` shards to `out`, one after the other, and gives their ranges as an array of DrvTaskFile. None
 * is empty, and each has its items in the order in which they were added. */
GArray *drv_shards_cut(DrvShards *self, guint most, FILE *out, GError **error);
