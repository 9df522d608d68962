/* hadoop/avro_text.h: an Avro container file as lines of JSON, as `hadoop fs -text` prints it. */
#pragma once
#include "codec/codec.h"

typedef struct DrvAvroText DrvAvroText;

DrvAvroText *drv_avro_text_new(DrvEmit emit, gpointer data);
void drv_avro_text_free(DrvAvroText *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvAvroText, drv_avro_text_free)

/* Takes the file in pieces of any size. A block may have up to 30 MiB, and a record's text up to 256 MiB. */
gboolean drv_avro_text_feed(DrvAvroText *self, const guint8 *bytes, gsize length, GError **error);

/* Fails if the file was cut off. */
gboolean drv_avro_text_finish(const DrvAvroText *self, GError **error);
