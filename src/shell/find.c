/* -find. Hadoop's has no operator but "and", so an expression is a list of terms. */
#include "base/regex.h"
#include "shell/path_data.h"

typedef struct {
    GPtrArray *patterns; /* of DrvRegex, one for each alternative of a glob; NULL if it prints */
    gboolean ignores_case;
    char end; /* of what it prints */
} Term;

static void term_clear(gpointer term)
{
    g_clear_pointer(&((Term *)term)->patterns, g_ptr_array_unref);
}

static char *in_case(const Term *term, const char *text)
{
    return term->ignores_case && g_utf8_validate(text, -1, NULL) ? g_utf8_strdown(text, -1) : g_strdup(text);
}

static gboolean add_name_test(GArray *terms, const char *glob, gboolean ignores_case, GError **error)
{
    const Term term = {g_ptr_array_new_with_free_func((GDestroyNotify)drv_regex_free), .ignores_case = ignores_case};
    g_autofree char *cased = in_case(&term, glob);
    g_autoptr(GPtrArray) alternatives = drv_glob_expand_braces(cased, error);

    g_array_append_val(terms, term);
    for (guint i = 0; alternatives && i < alternatives->len; i++) {
        g_autofree char *pattern = drv_glob_translate(alternatives->pdata[i], error);
        if (!pattern || !drv_regex_add(pattern, term.patterns, error))
            return FALSE;
    }
    return alternatives != NULL;
}

static gboolean parse_terms(char **words, GArray *terms, GError **error)
{
    gboolean prints = FALSE;

    for (; *words; words++) {
        const char *word = *words;
        if (g_str_equal(word, "-print") || g_str_equal(word, "-print0")) {
            g_array_append_vals(terms, &(Term){.end = g_str_equal(word, "-print") ? '\n' : 0}, 1);
            prints = TRUE;
        } else if (g_str_equal(word, "-name") || g_str_equal(word, "-iname")) {
            if (!*++words)
                return drv_fail(error, DRV_ERROR_USAGE, "%s needs a pattern", word);
            if (!add_name_test(terms, *words, word[1] == 'i', error))
                return FALSE;
        } else if (!g_strv_contains((const char *const[]){"-a", "-and", "(", ")", NULL}, word)) {
            return drv_fail(error, DRV_ERROR_FAILED, "Unexpected argument: %s", word);
        }
    }
    if (!prints)
        g_array_append_vals(terms, &(Term){.end = '\n'}, 1);
    return TRUE;
}

static gboolean apply_terms(const DrvShell *shell, const DrvPathData *item, gpointer data, GError **error)
{
    const GArray *terms = data;

    for (guint i = 0; i < terms->len; i++) {
        const Term *term = &g_array_index(terms, Term, i);
        if (!term->patterns) {
            drv_shell_print(shell, "%s", item->shown);
            drv_report_output(shell->report, &term->end, 1);
            continue;
        }
        g_autofree char *name = in_case(term, item->entry.name);
        if (!drv_regex_any_matches(term->patterns, name, error))
            break;
    }
    return !*error;
}

static gboolean run_find(DrvShell *shell, GError **error)
{
    g_autoptr(GArray) terms = g_array_new(FALSE, FALSE, sizeof(Term));
    char **expression = shell->operands;

    g_array_set_clear_func(terms, term_clear);
    while (*expression && **expression != '-')
        expression++;
    if (!parse_terms(expression, terms, error))
        return FALSE;
    *expression = NULL;
    return drv_visit_operands(&(DrvVisitor){shell, apply_terms, terms, .recurses = TRUE}, error);
}

const DrvVerb drv_find_verbs[] = {
    {"find", "[-L] [-H] [PATH]... [EXPRESSION]...", 1, 0, run_find, NULL,
     "Print the paths that pass -name GLOB and -iname GLOB, with -print or -print0"},
    {0},
};
