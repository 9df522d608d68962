#include "schedule/command_line.h"

#include "base/error.h"

/* What word processors and web pages put in place of quotes, dashes and spaces. */
static gboolean is_typographic(const char *text, gboolean starts_word)
{
    gunichar c = g_utf8_get_char_validated(text, -1);
    gboolean is_space = c == 0xa0 || c == 0x3000, is_quote = c >= 0x2018 && c <= 0x201e,
             is_dash = c >= 0x2010 && c <= 0x2015;

    return is_space || is_quote || (starts_word && is_dash);
}

static gboolean refuse_shell(const char *line, GError **error)
{
    char quote = 0;
    gboolean starts_word = TRUE;

    for (const char *c = line; *c && (*c != '#' || !starts_word); c++) {
        gboolean is_variable = *c == '$' && c[1] && strchr(G_CSET_a_2_z G_CSET_A_2_Z "{(_", c[1]);
        gboolean expands = quote != '\'' && (*c == '`' || is_variable);
        gboolean is_operator = !quote && strchr(starts_word ? "|&;<>~" : "|&;<>", *c);
        if (expands || is_operator)
            return drv_fail(error, DRV_ERROR_USAGE, "%c needs a shell, and there is none", *c) ||
                   drv_hint(error, "put it in single quotes to mean the character itself");
        if (!quote && is_typographic(c, starts_word))
            return drv_fail(error, DRV_ERROR_USAGE, "it has a typographic quote, dash or space (U+%04X)",
                            g_utf8_get_char(c)) ||
                   drv_hint(error, "type a plain one, or put it in single quotes if it is part of a name");
        starts_word = !quote && (*c == ' ' || *c == '\t');
        if (*c == '\\' && quote != '\'' && c[1])
            c++;
        else if (*c == quote || (!quote && (*c == '"' || *c == '\'')))
            quote = (char)(quote ? 0 : *c);
    }
    return !quote || drv_fail(error, DRV_ERROR_USAGE, "a %c is not closed", quote);
}

GStrv drv_command_line_split(const char *line, GError **error)
{
    g_autofree char *spaced = g_strdup(line);
    GStrv words = NULL;

    if (!refuse_shell(line, error))
        return NULL;
    for (char *c = strstr(spaced, "\t#"); c; c = strstr(c, "\t#"))
        *c = ' '; /* GLib sees a comment only after a space */
    if (!g_shell_parse_argv(spaced, NULL, &words, NULL))
        drv_error_set(error, DRV_ERROR_USAGE, "it is not a command line");
    return words;
}
