/* codec/avro_file.h: the records of an Avro container file in memory, and a copy of it with some values replaced.
 *
 * Apache's C library cannot write the keys of a header, in which Iceberg keeps a manifest's schema and partitioning. */
#pragma once
#include "codec/avro_value.h"
#include "codec/codec.h"

/* `edits` is NULL where the file is only read. */
typedef gboolean (*DrvAvroVisit)(DrvAvroValue record, DrvAvroEdits *edits, gpointer data, GError **error);

/* Visits each record. A damaged file is DRV_ERROR_MALFORMED. */
gboolean drv_avro_file_read(GBytes *file, DrvAvroVisit visit, gpointer data, GError **error);

/* Gives `emit` the same header and blocks with the edits, compressed with deflate. `visit` may be NULL. */
gboolean drv_avro_file_rewrite(GBytes *file, DrvAvroVisit visit, gpointer data, DrvEmit emit, gpointer emit_data,
                               GError **error);
