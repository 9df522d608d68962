#include "codec/avro.h"

gboolean drv_avro_read_long(DrvInput *bytes, gint64 *number)
{
    guint64 coded = 0;
    gboolean is_read = drv_input_read_varint(bytes, &coded);

    *number = drv_unzigzag(coded);
    return is_read;
}

gboolean drv_avro_skip(DrvInput *bytes, gint64 length)
{
    if (length < 0 || (guint64)length > bytes->length)
        return FALSE;
    *bytes = (DrvInput){bytes->bytes + length, bytes->length - length};
    return TRUE;
}

gboolean drv_avro_skip_text(DrvInput *bytes)
{
    gint64 length = 0;

    return drv_avro_read_long(bytes, &length) && drv_avro_skip(bytes, length);
}

static char *read_text(DrvInput *bytes)
{
    gint64 length = 0;

    return drv_avro_read_long(bytes, &length) && drv_avro_skip(bytes, length)
               ? g_strndup((const char *)bytes->bytes - length, length)
               : NULL;
}

gboolean drv_avro_read_count(DrvInput *bytes, gint64 *count)
{
    gint64 size = 0;

    if (!drv_avro_read_long(bytes, count) || *count == G_MININT64 || (*count < 0 && !drv_avro_read_long(bytes, &size)))
        return FALSE;
    *count = ABS(*count);
    return TRUE;
}

gboolean drv_avro_expand(const char *codec, DrvInput packed, GByteArray *plain, GError **error)
{
    if (g_str_equal(codec, "snappy")) /* a CRC follows it */
        return drv_block_expand("raw-snappy", (DrvInput){packed.bytes, MAX(packed.length, 4) - 4}, 0, plain, error);
    if (g_str_has_prefix(codec, "raw-"))
        return drv_fail_damaged(error);
    return drv_block_expand(g_str_equal(codec, "null")      ? "none"
                            : g_str_equal(codec, "deflate") ? "raw-deflate"
                                                            : codec,
                            packed, 0, plain, error);
}

gboolean drv_avro_read_header(DrvInput bytes, GHashTable *properties, guint64 *end)
{
    gsize length = bytes.length;
    gint64 count = 0;

    drv_avro_skip(&bytes, 4);
    do {
        if (!drv_avro_read_count(&bytes, &count))
            return FALSE;
        for (gint64 i = 0; i < count; i++) {
            g_autofree char *key = read_text(&bytes), *value = key ? read_text(&bytes) : NULL;
            if (!value)
                return FALSE;
            g_hash_table_insert(properties, g_steal_pointer(&key), g_steal_pointer(&value));
        }
    } while (count > 0);
    *end = length - bytes.length + DRV_AVRO_SYNC_LENGTH;
    return TRUE;
}

void drv_avro_append_long(GByteArray *out, gint64 number)
{
    guint64 coded = ((guint64)number << 1) ^ (number < 0 ? G_MAXUINT64 : 0);

    do {
        guint8 byte = (coded & 0x7f) | (coded > 0x7f ? 0x80 : 0);
        g_byte_array_append(out, &byte, 1);
        coded >>= 7;
    } while (coded > 0);
}

void drv_avro_append_text(GByteArray *out, const char *text)
{
    drv_avro_append_long(out, (gint64)strlen(text));
    g_byte_array_append(out, (const guint8 *)text, strlen(text));
}
