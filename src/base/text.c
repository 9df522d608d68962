#include "base/text.h"

#include "base/error.h"
#include "base/thread.h"

#include <errno.h>
#include <sys/random.h>

/* Right-to-left overrides reorder what a terminal shows, so they count as control characters. */
static gboolean is_harmless(gunichar character)
{
    gboolean reorders = (character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);

    return character <= 0x10ffff && !g_unichar_iscntrl(character) && !reorders;
}

char *drv_text_printable(const char *text)
{
    GString *result = g_string_new(NULL);

    while (*text) {
        const char *next = text + 1;
        if (is_harmless(g_utf8_get_char_validated(text, -1))) {
            next = g_utf8_next_char(text);
            g_string_append_len(result, text, next - text);
        } else if (*text == '\n' || *text == '\t') {
            g_string_append(result, *text == '\n' ? "\\n" : "\\t");
        } else {
            g_string_append_printf(result, "\\x%02x", (guchar)*text);
        }
        text = next;
    }
    return g_string_free(result, FALSE);
}

char *drv_text_line(const char *text)
{
    g_autofree char *printable = drv_text_printable(text);

    if (g_str_equal(printable, text) && *text != '"' && *text != ' ' && !g_str_has_suffix(text, " "))
        return g_steal_pointer(&printable);
    g_autofree char *escaped = g_strescape(text, NULL);
    return g_strconcat("\"", escaped, "\"", NULL);
}

char *drv_text_of_line(const char *line)
{
    gsize length = strlen(line);
    g_autofree char *inner =
        length > 2 && *line == '"' && line[length - 1] == '"' ? g_strndup(line + 1, length - 2) : NULL;
    gsize backslashes = 0;

    while (inner && backslashes < length - 2 && inner[length - 3 - backslashes] == '\\')
        backslashes++;
    return inner && backslashes % 2 == 0 ? g_strcompress(inner) : g_strdup(line);
}

void drv_bytes_append_text(GByteArray *bytes, const char *text)
{
    g_byte_array_append(bytes, (const guint8 *)text, strlen(text) + 1);
}

json_t *drv_json_name(const char *name)
{
    g_autofree char *encoded = name ? g_uri_escape_string(name, "/: ", FALSE) : NULL;

    return name ? json_string(encoded) : json_null();
}

char *drv_json_get_name(const json_t *object, const char *key)
{
    return g_uri_unescape_string(drv_json_get_text(object, key), NULL);
}

json_t *drv_json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    return json_string(valid);
}

const char *drv_json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

char *drv_text_capture(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

char *drv_text_hex(const guint8 *bytes, gsize length)
{
    static const char digits[] = "0123456789abcdef";
    char *hex = g_malloc0(2 * length + 1);

    for (gsize i = 0; i < length; i++) {
        hex[2 * i] = digits[bytes[i] >> 4];
        hex[2 * i + 1] = digits[bytes[i] & 15];
    }
    return hex;
}

gboolean drv_random_bytes(void *bytes, gsize length, GError **error)
{
    return getentropy(bytes, length) == 0 || drv_fail_errno(error, errno, "cannot get random bytes");
}

GBytes *drv_base64_decode(const char *text)
{
    g_autofree char *padded = g_strconcat(text, &"==="[(strlen(text) + 3) % 4], NULL);
    gsize length = 0;
    guint8 *bytes = g_base64_decode(g_strdelimit(g_strdelimit(padded, "-", '+'), "_", '/'), &length);

    return g_bytes_new_take(bytes, length);
}

GByteArray *drv_json_print(const json_t *json)
{
    char *text = json_dumps(json, JSON_COMPACT);

    return g_byte_array_new_take((guint8 *)text, strlen(text));
}

json_t *drv_json_parse(GBytes *text)
{
    return json_loadb(g_bytes_get_data(text, NULL) ?: "", g_bytes_get_size(text), 0, NULL);
}

const char *drv_text_intern(const char *text)
{
    static DrvMutex mutex;

    DRV_GUARD(&mutex);
    return g_intern_string(text);
}

gboolean drv_text_lists(const char *list, const char *name)
{
    g_auto(GStrv) names = g_strsplit_set(list ?: "", ", \t\r\n", -1);

    return g_strv_contains((const char *const *)names, name);
}
