/* codec/avro.h: the encoding of Avro's container files. Each reader advances `bytes`, and gives FALSE if they end. */
#pragma once
#include "codec/data_block.h"

#define DRV_AVRO_SYNC_LENGTH 16

gboolean drv_avro_read_long(DrvInput *bytes, gint64 *number);
gboolean drv_avro_skip(DrvInput *bytes, gint64 length);
gboolean drv_avro_skip_text(DrvInput *bytes);

/* The number of items in the next block of an array or map. */
gboolean drv_avro_read_count(DrvInput *bytes, gint64 *count);

/* Adds the texts of a file's header to `properties`. `*end` is where the first block starts. */
gboolean drv_avro_read_header(DrvInput bytes, GHashTable *properties, guint64 *end);

/* Appends the plain bytes of a block. `codec` is the header's avro.codec. */
gboolean drv_avro_expand(const char *codec, DrvInput packed, GByteArray *plain, GError **error);

void drv_avro_append_long(GByteArray *out, gint64 number);
void drv_avro_append_text(GByteArray *out, const char *text);
