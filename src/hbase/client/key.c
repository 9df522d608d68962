#include "hbase/client/key.h"

#define DESCRIBED_BYTES 80

void drv_key_assign(GByteArray *self, DrvSlice value)
{
    g_byte_array_set_size(self, 0);
    g_byte_array_append(self, value.data, value.length);
}

char *drv_key_escape(DrvSlice key)
{
    GString *text = g_string_sized_new(key.length);

    for (gsize i = 0; i < key.length; i++) {
        if (g_ascii_isprint(key.data[i]) && key.data[i] != '\\')
            g_string_append_c(text, (char)key.data[i]);
        else
            g_string_append_printf(text, "\\x%02X", key.data[i]);
    }
    return g_string_free(text, FALSE);
}

GBytes *drv_key_unescape(const char *text)
{
    guint8 *bytes = g_malloc(strlen(text) + 1);
    gsize length = 0;

    while (*text) {
        gboolean is_escape =
            text[0] == '\\' && text[1] == 'x' && g_ascii_isxdigit(text[2]) && g_ascii_isxdigit(text[3]);
        bytes[length++] =
            is_escape ? g_ascii_xdigit_value(text[2]) * 16 + g_ascii_xdigit_value(text[3]) : (guint8)*text;
        text += is_escape ? 4 : 1;
    }
    return g_bytes_new_take(bytes, length);
}

char *drv_key_describe(DrvSlice key)
{
    g_autofree char *head = drv_key_escape((DrvSlice){key.data, MIN(key.length, DESCRIBED_BYTES)});

    return g_strdup_printf("\"%s%s\"", head, key.length > DESCRIBED_BYTES ? "..." : "");
}

void drv_key_step_over_prefix(GByteArray *key)
{
    while (key->len > 0 && key->data[key->len - 1] == 255)
        g_byte_array_set_size(key, key->len - 1);
    if (key->len > 0)
        key->data[key->len - 1]++;
}

void drv_key_step(GByteArray *key)
{
    if (key->len < DRV_MAX_ROW_KEY)
        g_byte_array_append(key, (const guint8 *)"", 1);
    else
        drv_key_step_over_prefix(key);
}

gboolean drv_key_range_narrow(DrvKeyRange *self, DrvKeyRange other)
{
    if (drv_slice_compare(other.start, self->start) > 0)
        self->start = other.start;
    if (other.end.length > 0 && drv_key_is_before(other.end, self->end))
        self->end = other.end;
    return drv_key_is_before(self->start, self->end);
}

gboolean drv_key_update(GByteArray *self, DrvSlice value)
{
    if (drv_slice_equal(drv_slice_of_array(self), value))
        return FALSE;
    drv_key_assign(self, value);
    return TRUE;
}
