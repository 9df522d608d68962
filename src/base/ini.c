#include "base/ini.h"

#include "base/error.h"
#include "base/lines.h"

#define NO_BREAK_SPACE "\xc2\xa0"

typedef struct {
    DrvLines lines;
    GPtrArray *sections;
    gboolean is_lenient;
    DrvIniKey *unfinished; /* its line ended in a backslash */
} Parser;

static void key_free(gpointer data)
{
    DrvIniKey *key = data;

    g_free(key->name);
    g_free(key->value);
    g_free(key);
}

static void section_free(gpointer data)
{
    DrvIniSection *section = data;

    g_free(section->name);
    g_ptr_array_unref(section->keys);
    g_free(section);
}

const DrvIniKey *drv_ini_find(const DrvIniSection *section, const char *name)
{
    for (guint i = 0; i < section->keys->len; i++) {
        const DrvIniKey *key = section->keys->pdata[i];
        if (g_str_equal(key->name, name))
            return key;
    }
    return NULL;
}

static gboolean is_comment(const char *text)
{
    return *text == '#' || *text == ';';
}

static gboolean is_end(const char *text)
{
    text += strspn(text, " \t");
    return !*text || is_comment(text);
}

static char *trimmed(const char *text, gsize length)
{
    char *copy = g_strstrip(g_strndup(text, length));

    while (g_str_has_prefix(copy, NO_BREAK_SPACE) || g_str_has_suffix(copy, NO_BREAK_SPACE)) {
        memset(g_str_has_prefix(copy, NO_BREAK_SPACE) ? copy : copy + strlen(copy) - 2, ' ', 2);
        g_strstrip(copy);
    }
    return copy;
}

char *drv_ini_plain(const char *value)
{
    const char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    gsize length = 0;

    if (closing && is_end(closing + 1))
        return g_strndup(value + 1, closing - value - 1);
    while (value[length] && !(is_comment(value + length) && (length == 0 || g_ascii_isspace(value[length - 1]))))
        length++;
    return trimmed(value, length);
}

static gboolean add_section(Parser *self, const char *line, GError **error)
{
    const char *closing = line + strcspn(line, "]");
    DrvIniSection *section = DRV_NEW(DrvIniSection, trimmed(line + 1, closing - line - 1), self->lines.number + 1,
                                     g_ptr_array_new_with_free_func(key_free));

    g_ptr_array_add(self->sections, section);
    return (*closing && is_end(closing + 1)) ||
           drv_fail(error, DRV_ERROR_USAGE, "a section's heading must be [NAME], alone on its line");
}

static void extend(Parser *self, DrvIniKey *key, const char *text)
{
    gsize length = strlen(text), backslashes = 0;

    while (backslashes < length && text[length - backslashes - 1] == '\\')
        backslashes++;
    self->unfinished = backslashes % 2 ? key : NULL;
    g_autofree char *before = key->value;
    g_autofree char *joined = g_strdup_printf("%s %.*s", before ?: "", (int)(length - backslashes % 2), text);
    key->value = trimmed(joined, strlen(joined));
}

static gboolean add_key(Parser *self, const char *line, GError **error)
{
    DrvIniSection *section = self->sections->len > 0 ? self->sections->pdata[self->sections->len - 1] : NULL;
    gsize length = strcspn(line, "=:");
    g_autofree char *typed = trimmed(line, length), *name = g_strdelimit(g_ascii_strdown(typed, -1), "_", '-');

    if (!line[length] || !g_ascii_isalpha(*name) || name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "-")])
        return drv_fail(error, DRV_ERROR_USAGE, "it is neither [NAME], KEY = VALUE nor a comment") ||
               drv_hint(error, "to go on with the line before it, end that line with a backslash");
    if (!section)
        return drv_fail(error, DRV_ERROR_USAGE, "%s stands before any [NAME]", name);
    const DrvIniKey *first = drv_ini_find(section, name);
    DrvIniKey *key = DRV_NEW(DrvIniKey, .name = g_steal_pointer(&name), .line = self->lines.number + 1);
    g_ptr_array_add(section->keys, key);
    extend(self, key, line + length + 1);
    return !first || drv_fail(error, DRV_ERROR_USAGE, "%s was set in line %u already", key->name, first->line);
}

static gboolean add_line(Parser *self, const char *saved, GError **error)
{
    g_autofree char *line = trimmed(saved, strlen(saved));

    if (is_end(line))
        return TRUE;
    if (!g_utf8_validate(line, -1, NULL))
        return drv_fail(error, DRV_ERROR_USAGE, "it is not in UTF-8; save the file as UTF-8");
    if (!self->unfinished)
        return *line == '[' ? add_section(self, line, error) : add_key(self, line, error);
    extend(self, self->unfinished, line);
    return TRUE;
}

static gboolean on_line(const char *saved, gpointer data, GError **error)
{
    Parser *self = data;

    return add_line(self, saved, self->is_lenient ? NULL : error) || self->is_lenient;
}

GPtrArray *drv_ini_parse(const void *text, gsize length, gboolean is_lenient, GError **error)
{
    g_autoptr(GPtrArray) sections = g_ptr_array_new_with_free_func(section_free);
    Parser self = {.lines = {.visit = on_line, .data = &self}, .sections = sections, .is_lenient = is_lenient};
    gboolean ok = drv_lines_feed(&self.lines, text, length, error) && drv_lines_finish(&self.lines, error);

    drv_lines_clear(&self.lines);
    if (ok && self.unfinished)
        ok = drv_fail(error, DRV_ERROR_USAGE, "line %u: nothing follows the backslash", self.unfinished->line);
    return ok || is_lenient ? g_steal_pointer(&sections) : NULL;
}
