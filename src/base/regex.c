#include "base/regex.h"

#include "base/error.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define MATCH_LIMIT 5000000
#define MAX_ALTERNATIVES 10000
#define MAX_GLOB 65536

struct DrvRegex {
    char *pattern;
    pcre2_code *code;
    pcre2_match_context *limits;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pcre2_match_data, pcre2_match_data_free)

/* Java reads [a[b]] as a union and [a&&b] as an intersection, where PCRE sees ordinary characters. */
static gboolean has_set_operation(const char *pattern)
{
    gboolean in_class = FALSE;

    for (const char *c = pattern; *c; c++) {
        if (g_str_has_prefix(c, "\\Q")) {
            if (!(c = strstr(c, "\\E")))
                break;
            c++;
        } else if (*c == '\\' && c[1]) {
            c++;
        } else if (in_class && (*c == '[' || g_str_has_prefix(c, "&&"))) {
            return TRUE;
        } else if (*c == '[' || *c == ']') {
            in_class = *c == '[';
        }
    }
    return FALSE;
}

DrvRegex *drv_regex_new(const char *pattern, GError **error)
{
    const guint32 options = PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF;
    g_autoptr(DrvRegex) self = g_new0(DrvRegex, 1);
    PCRE2_UCHAR reason[256] = "a set inside a set, or &&, is not supported";
    PCRE2_SIZE offset = 0;
    int code = 0;

    if (!has_set_operation(pattern)) {
        self->code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &code, &offset, NULL);
        pcre2_get_error_message(code, reason, sizeof reason);
    }
    if (!self->code)
        return drv_fail_null(error, DRV_ERROR_USAGE, "bad regular expression \"%s\": %s", pattern, (char *)reason);
    pcre2_jit_compile(self->code, PCRE2_JIT_COMPLETE);
    self->pattern = g_strdup(pattern);
    self->limits = pcre2_match_context_create(NULL);
    pcre2_set_match_limit(self->limits, MATCH_LIMIT);
    return g_steal_pointer(&self);
}

void drv_regex_free(DrvRegex *self)
{
    pcre2_code_free(self->code);
    pcre2_match_context_free(self->limits);
    g_free(self->pattern);
    g_free(self);
}

static GStrv captures(pcre2_match_data *match, const char *text)
{
    gsize count = pcre2_get_ovector_count(match);
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(match);
    GStrv groups = g_new0(char *, count);

    for (gsize i = 1; i < count; i++)
        groups[i - 1] =
            ends[2 * i] == PCRE2_UNSET ? g_strdup("") : g_strndup(text + ends[2 * i], ends[2 * i + 1] - ends[2 * i]);
    return groups;
}

gboolean drv_regex_matches(const DrvRegex *self, const char *text, GStrv *groups, GError **error)
{
    g_autoptr(pcre2_match_data) match = pcre2_match_data_create_from_pattern(self->code, NULL);
    g_autofree char *valid = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    PCRE2_SPTR subject = (PCRE2_SPTR)(valid ?: text);
    int result = pcre2_match(self->code, subject, PCRE2_ZERO_TERMINATED, 0, 0, match, self->limits);

    if (result == PCRE2_ERROR_JIT_STACKLIMIT)
        result = pcre2_match(self->code, subject, PCRE2_ZERO_TERMINATED, 0, PCRE2_NO_JIT, match, self->limits);
    if (result < 0)
        return result != PCRE2_ERROR_NOMATCH &&
               drv_fail(error, DRV_ERROR_FAILED, "the pattern \"%s\" takes too many steps", self->pattern);
    if (groups)
        *groups = captures(match, (const char *)subject);
    return TRUE;
}

gboolean drv_regex_any_matches(const GPtrArray *regexes, const char *text, GError **error)
{
    g_autoptr(GError) local = NULL;

    for (guint i = 0; i < regexes->len && !local; i++) {
        if (drv_regex_matches(regexes->pdata[i], text, NULL, &local))
            return TRUE;
    }
    return local && drv_propagate(error, &local);
}

static gboolean fail_glob(const char *glob, const char *reason, GError **error)
{
    return drv_fail(error, DRV_ERROR_USAGE, "bad pattern \"%s\": %s", glob, reason);
}

/* The first of `wanted` that is neither escaped nor inside braces that start after `text`; or NULL. */
static const char *find_bare(const char *text, const char *wanted)
{
    for (int depth = 0; *text; text++) {
        if (depth == 0 && strchr(wanted, *text))
            return text;
        depth += (*text == '{') - (*text == '}' && depth > 0);
        text += *text == '\\' && text[1];
    }
    return NULL;
}

GPtrArray *drv_glob_expand_braces(const char *glob, GError **error)
{
    g_autoptr(GPtrArray) done = g_ptr_array_new_with_free_func(g_free), open = g_ptr_array_new_with_free_func(g_free);
    gboolean ok = strlen(glob) <= MAX_GLOB || drv_fail(error, DRV_ERROR_USAGE, "a pattern is longer than 64 KiB");

    g_ptr_array_add(open, g_strdup(glob));
    while (ok && open->len > 0) {
        g_autofree char *pattern = g_ptr_array_steal_index(open, open->len - 1);
        const char *first = find_bare(pattern, "{"), *last = first ? find_bare(first + 1, "}") : NULL;
        if (!first)
            g_ptr_array_add(done, g_steal_pointer(&pattern));
        ok = !first || last || fail_glob(glob, "a { is not closed", error);
        for (const char *at = first, *end = NULL; ok && at != last; at = end) {
            end = find_bare(at + 1, ",}");
            g_ptr_array_add(open, g_strdup_printf("%.*s%.*s%s", (int)(first - pattern), pattern, (int)(end - at - 1),
                                                  at + 1, last + 1));
            ok = done->len + open->len <= MAX_ALTERNATIVES || fail_glob(glob, "it has over 10,000 alternatives", error);
        }
    }
    return ok ? g_steal_pointer(&done) : NULL;
}

static void append_literal(GString *regex, char character)
{
    if (g_ascii_ispunct(character))
        g_string_append_c(regex, '\\');
    g_string_append_c(regex, character);
}

char *drv_glob_translate(const char *glob, GError **error)
{
    g_autoptr(GString) regex = g_string_new("(?s)");
    gboolean in_class = FALSE;

    for (const char *c = glob; *c; c++) {
        if (*c == '\\' && c[1]) {
            append_literal(regex, *++c);
        } else if (in_class && (*c == ']' || *c == '-')) {
            g_string_append_c(regex, *c);
            in_class = *c != ']';
        } else if (!in_class && *c == '[') {
            g_string_append(regex, c[1] == '!' || c[1] == '^' ? "[^" : "[");
            c += c[1] == '!' || c[1] == '^';
            in_class = TRUE;
        } else if (!in_class && g_str_has_prefix(c, "**")) {
            c += strspn(c, "*") - 1;
            g_string_append(regex, c[1] == '/' ? "(?:.*/)?" : ".*");
            c += c[1] == '/';
        } else if (!in_class && (*c == '*' || *c == '?')) {
            g_string_append(regex, *c == '*' ? "[^/]*" : "[^/]");
        } else {
            append_literal(regex, *c);
        }
    }
    g_autoptr(DrvRegex) valid = drv_regex_new(regex->str, NULL);
    if (!valid)
        fail_glob(glob, in_class ? "a [ is not closed" : "a [set] is empty or runs backwards, or it is not UTF-8",
                  error);
    return valid ? g_string_free(g_steal_pointer(&regex), FALSE) : NULL;
}

char *drv_glob_literal(const char *glob)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (const char *c = glob; *c; c++) {
        if (strchr("*?[", *c))
            return NULL;
        c += *c == '\\' && c[1];
        g_string_append_c(text, *c);
    }
    return g_string_free(g_steal_pointer(&text), FALSE);
}

gboolean drv_regex_add(const char *pattern, gpointer regexes, GError **error)
{
    DrvRegex *regex = drv_regex_new(pattern, error);

    if (regex)
        g_ptr_array_add(regexes, regex);
    return regex != NULL;
}
