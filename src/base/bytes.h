/* base/bytes.h: big-endian integers at any alignment. */
#pragma once
#include <glib.h>
#include <string.h>

static inline guint32 drv_load_be32(const void *bytes)
{
    guint32 value;

    memcpy(&value, bytes, sizeof value);
    return GUINT32_FROM_BE(value);
}

static inline void drv_store_be32(void *bytes, guint32 value)
{
    value = GUINT32_TO_BE(value);
    memcpy(bytes, &value, sizeof value);
}

/* The lowest `width` bytes of `value`, up to 8. */
static inline void drv_append_be(GByteArray *out, gsize width, guint64 value)
{
    value = GUINT64_TO_BE(value);
    g_byte_array_append(out, (const guint8 *)&value + sizeof value - width, width);
}

/* The bytes after their length, which takes four. */
static inline void drv_append_counted(GByteArray *out, const void *bytes, gsize length)
{
    drv_append_be(out, 4, length);
    g_byte_array_append(out, bytes, length);
}
