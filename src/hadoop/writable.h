/* hadoop/writable.h: the encodings of Hadoop's Writables. */
#pragma once
#include "codec/gather.h"

#define DRV_WRITABLE_PACKAGE "org.apache.hadoop.io."
#define DRV_MAX_VLONG 9

/* The length of a variable-length integer, from its first byte. */
gsize drv_vlong_length(guint8 first);

/* Each takes one value from `input`. FALSE, with `input` as it was, if that is too short or a length is negative.
 * The contents of a Text point into `input`'s bytes. */
gboolean drv_writable_get_vlong(DrvInput *input, gint64 *value);
gboolean drv_writable_get_text(DrvInput *input, DrvInput *contents);

void drv_writable_put_vlong(GByteArray *out, gint64 value);
void drv_writable_put_int(GByteArray *out, gint32 value);
void drv_writable_put_long(GByteArray *out, gint64 value);
void drv_writable_put_text(GByteArray *out, const char *text);

/* Adds what Java's toString() gives for a value of that class: Text, BytesWritable, NullWritable, HBase's
 * ImmutableBytesWritable, or one of the Writables of a boolean or a number. DRV_ERROR_UNSUPPORTED for any other. */
gboolean drv_writable_print(const char *java_class, DrvInput value, GString *out, GError **error);

/* As Java does: the fewest digits that give the value back, with an exponent outside 0.001 to 10,000,000. */
void drv_print_java_real(double value, gboolean is_float, GString *out);
