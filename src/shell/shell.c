#include "shell/shell.h"

#include <unistd.h>

const DrvVerb *drv_verb_find(const DrvVerb *const *tables, const char *word)
{
    for (; *word == '-' && *tables; tables++) {
        int (*compare)(const char *, const char *) = *tables == drv_getconf_verbs ? g_ascii_strcasecmp : strcmp;
        for (const DrvVerb *verb = *tables; verb->name; verb++) {
            if (compare(verb->name, word + 1) == 0)
                return verb;
        }
    }
    return NULL;
}

typedef enum { UNKNOWN, FLAG, WITH_VALUE } OptionKind;

static OptionKind kind_of(const char *usage, const char *word)
{
    gsize length = strlen(word);

    for (const char *at = usage; at && (at = strstr(at, word)); at++) {
        if ((at == usage || strchr("[{| ", at[-1])) && strchr("]}| ", at[length]))
            return at[length] == ' ' && g_ascii_isupper(at[length + 1]) ? WITH_VALUE : FLAG;
    }
    return UNKNOWN;
}

/* As in the stock -count -t, a word is the value only if it is no option and enough operands follow it. */
static gboolean lacks_optional_value(const DrvVerb *verb, char **words)
{
    return g_str_equal(verb->name, "count") && (g_strv_length(words + 1) <= verb->least || *words[1] == '-');
}

static gboolean check_count(const DrvVerb *verb, guint count, GError **error)
{
    /* The stock verbs that count their arguments by themselves, and what they say of too few and too many. */
    static const char *const texts[][3] = {
        {"getfacl", "<path> is missing", "Too many arguments"},
        {"getfattr", "<path> is missing.", "Too many arguments."},
        {"setfattr", "<path> is missing.", "Too many arguments."},
        {"createSnapshot", "<snapshotDir> is missing.", "Too many arguments."},
        {"deleteSnapshot", "Incorrect number of arguments.", "Incorrect number of arguments."},
        {"renameSnapshot", "Incorrect number of arguments.", "Incorrect number of arguments."},
    };
    guint most = verb->most == DRV_NO_OPERANDS ? 0 : verb->most ?: G_MAXUINT;
    gboolean has_too_many = count > most;

    if (count >= verb->least && !has_too_many)
        return TRUE;
    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (g_str_equal(verb->name, texts[i][0]))
            return drv_fail(error, DRV_ERROR_USAGE, "%s", texts[i][1 + has_too_many]);
    }
    return drv_fail(error, DRV_ERROR_USAGE, "%s arguments: expected %u but got %u",
                    has_too_many ? "Too many" : "Not enough", has_too_many ? most : verb->least, count);
}

/* A mode such as -w, or find's -print, looks like an option. Verbs for attributes and quotas take theirs anywhere. */
static gboolean parse(DrvShell *self, char **words, GPtrArray *operands, GError **error)
{
    const DrvVerb *verb = self->verb;
    gboolean is_loose = g_str_has_suffix(verb->name, "fattr") || g_str_has_suffix(verb->name, "Quota");
    gboolean has_dashed_operands = g_str_equal(verb->name, "chmod") || g_str_equal(verb->name, "find");
    gboolean takes_options = TRUE;

    for (; *words; words++) {
        char *word = *words;
        gboolean is_dashed = takes_options && word[0] == '-' && word[1];
        OptionKind kind = is_dashed ? kind_of(verb->usage, word) : UNKNOWN;
        if (is_dashed && g_str_equal(word, "--")) {
            takes_options = FALSE;
        } else if (kind == WITH_VALUE && lacks_optional_value(verb, words)) {
            g_hash_table_insert(self->options, word + 1, "");
        } else if (kind == WITH_VALUE && !words[1]) {
            return drv_fail(error, DRV_ERROR_USAGE, "option %s requires 1 argument.", word);
        } else if (kind != UNKNOWN) {
            g_hash_table_insert(self->options, word + 1, kind == FLAG ? "" : *++words);
        } else if (is_dashed && g_str_has_prefix(word, "-p") && strstr(verb->usage, "-p[")) {
            g_hash_table_insert(self->options, "p", word + 2);
        } else if (is_dashed && !has_dashed_operands) {
            return drv_fail(error, DRV_ERROR_USAGE,
                            kind_of(verb->refused, word) ? "%s is not supported" : "Illegal option %s", word);
        } else {
            g_ptr_array_add(operands, word);
            takes_options &= is_loose || is_dashed;
        }
    }
    return check_count(verb, operands->len, error);
}

gboolean drv_shell_run(DrvShell self, char **words, GError **error)
{
    g_autoptr(GHashTable) options = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    const DrvVerb *verb = self.verb;

    self.options = options;
    self.report->verb = verb->name;
    self.is_terminal = isatty(STDOUT_FILENO);
    if (parse(&self, words, operands, error)) {
        g_ptr_array_add(operands, NULL);
        self.operands = (char **)operands->pdata;
        if (verb->run(&self, error))
            return TRUE;
    }
    if (drv_error_is(*error, DRV_ERROR_USAGE) && !drv_error_hint(*error))
        drv_error_set_hint(error, "%s takes %s", verb->name, *verb->usage ? verb->usage : "no arguments");
    return FALSE;
}

DrvStorage *drv_shell_open_default(const DrvShell *self, GError **error)
{
    g_autofree char *path = NULL;

    return drv_stores_open(self->stores, "/", DRV_BARE_IS_DEFAULT_FS_OR_LOCAL, &path, error);
}

const char *drv_shell_value(const DrvShell *self, const char *option)
{
    return g_hash_table_lookup(self->options, option);
}

const char *drv_shell_pop(DrvShell *self)
{
    return g_steal_pointer(&self->operands[g_strv_length(self->operands) - 1]);
}

void drv_shell_print(const DrvShell *self, const char *format, ...)
{
    DRV_PRINTED(text, format);
    for (char *at = text; self->is_terminal && *at; at++) {
        if (at[0] == '\xc2' && ((guint8)at[1] & 0xe0) == 0x80)
            at[0] = at[1] = '?';
        else if (g_ascii_iscntrl(*at) && *at != '\n' && *at != '\t')
            *at = '?';
    }
    drv_report_output(self->report, text, strlen(text));
}

gboolean drv_shell_fail(const DrvShell *self, const char *shown, GError **error)
{
    int kind = (*error)->code;

    if (kind == DRV_ERROR_CANCELLED || kind == DRV_ERROR_UNREACHABLE || kind == DRV_ERROR_USAGE)
        return FALSE;
    g_prefix_error(error, "`%s': ", shown);
    drv_report_error(self->report, NULL, *error);
    g_clear_error(error);
    return TRUE;
}
