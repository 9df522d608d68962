/* hbase/client/key.h: row keys and other strings of bytes, and ranges of keys. */
#pragma once
#include <glib.h>
#include <string.h>

#define DRV_MAX_ROW_KEY 32767

/* Bytes that belong to someone else. */
typedef struct {
    const guint8 *data;
    gsize length;
} DrvSlice;

static inline DrvSlice drv_slice_of_text(const char *text)
{
    return (DrvSlice){(const guint8 *)text, strlen(text)};
}

static inline DrvSlice drv_slice_of_array(const GByteArray *array)
{
    return (DrvSlice){array->data, array->len};
}

static inline DrvSlice drv_slice_of_bytes(GBytes *bytes)
{
    return (DrvSlice){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
}

static inline int drv_slice_compare(DrvSlice a, DrvSlice b)
{
    int order = a.length && b.length ? memcmp(a.data, b.data, MIN(a.length, b.length)) : 0;

    return order ?: (a.length > b.length) - (a.length < b.length);
}

static inline gboolean drv_slice_equal(DrvSlice a, DrvSlice b)
{
    return a.length == b.length && drv_slice_compare(a, b) == 0;
}

/* Moves the first `length` bytes of `*rest` to `*taken`, if there are that many. */
static inline gboolean drv_slice_take(DrvSlice *rest, guint64 length, DrvSlice *taken)
{
    if (length > rest->length)
        return FALSE;
    *taken = (DrvSlice){rest->data, length};
    if (length > 0)
        *rest = (DrvSlice){rest->data + length, rest->length - length};
    return TRUE;
}

/* The same for a big-endian number of `width` bytes. */
static inline gboolean drv_slice_take_number(DrvSlice *rest, gsize width, guint64 *number)
{
    DrvSlice bytes;

    if (!drv_slice_take(rest, width, &bytes))
        return FALSE;
    *number = 0;
    for (gsize i = 0; i < width; i++)
        *number = *number << 8 | bytes.data[i];
    return TRUE;
}

void drv_key_assign(GByteArray *self, DrvSlice value);

/* The same, and whether that changed it. */
gboolean drv_key_update(GByteArray *self, DrvSlice value);

/* HBase's notation: a backslash, and every byte outside printable ASCII, is \xNN. */
char *drv_key_escape(DrvSlice key);
GBytes *drv_key_unescape(const char *text);

/* Escaped, and cut to a length that suits a message. */
char *drv_key_describe(DrvSlice key);

/* Each changes `key` into the least key beyond it, or beyond all that start with it. If there is none, the result is
 * empty, as is the end of a range that has none. */
void drv_key_step(GByteArray *key);
void drv_key_step_over_prefix(GByteArray *key);

/* From `start` up to but without `end`. An empty `end` is the end of the table. */
typedef struct {
    DrvSlice start, end;
} DrvKeyRange;

static inline gboolean drv_key_is_before(DrvSlice key, DrvSlice end)
{
    return end.length == 0 || drv_slice_compare(key, end) < 0;
}

/* Narrows `self` to what it shares with `other`. FALSE if that is nothing. */
gboolean drv_key_range_narrow(DrvKeyRange *self, DrvKeyRange other);
