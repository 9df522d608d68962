#include "job/arguments.h"

#include "base/error.h"

#define FIELD(name) .offset = offsetof(DrvDisplayOptions, name)

static const DrvOption json = DRV_FLAG("json", json, "Print JSON, an object a line; the last is the summary");
static const DrvOption quiet = DRV_FLAG("quiet", quiet, "Print no progress and no summary", .letter = 'q');
static const DrvOption help = DRV_FLAG("help", help, "Print this help", .letter = 'h');

DrvOptionTable drv_display_options(const DrvCommand *command)
{
    static const DrvOption *const all[] = {&json, &quiet, &help, NULL}, *const none_but_help[] = {&help, NULL};

    return drv_command_dialect(command)->is_silent ? none_but_help : all;
}

typedef struct {
    const DrvCommand *command;
    const DrvDialect *dialect;
    drover_job *job;
    DrvDisplayOptions *display;
    char **next;
} Parser;

static const DrvOption *find(const Parser *self, const char *name, char letter)
{
    const DrvOptionTable tables[] = {self->command->options, drv_display_options(self->command)};
    int (*compare)(const char *, const char *) = self->dialect->ignores_case ? g_ascii_strcasecmp : strcmp;

    for (gsize i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (DrvOptionTable row = tables[i]; *row; row++) {
            if ((*row)->help && (name ? compare((*row)->name, name) == 0 : (*row)->letter == letter))
                return *row;
        }
    }
    return NULL;
}

/* The option that `word` starts with, and the value that is attached to it. */
static const DrvOption *recognize(const Parser *self, char *word, char **value)
{
    char *text = word + (word[1] == '-' ? 2 : 1), *equals = strchr(text, '=');
    g_autofree char *name = g_strndup(text, strcspn(text, "="));
    const DrvOption *option = word[1] == '-' || self->dialect->has_long_single_dash ? find(self, name, 0) : NULL;

    *value = equals ? equals + 1 : NULL;
    if (option || word[1] == '-')
        return option;
    option = find(self, NULL, *text);
    *value = text[1] ? text + 1 : NULL;
    return option && option->type == DRV_OPTION_FLAG && *value ? NULL : option;
}

/* The value is left out of the message, since it may be a secret. */
static gboolean refuse_option(const Parser *self, const char *word, GError **error)
{
    int length = (int)strcspn(word, "=");
    g_autofree char *name = g_strndup(word + strspn(word, "-"), length - strspn(word, "-"));
    const char *nearest = strlen(name) > 2 ? drv_options_suggest(self->command->options, name)
                                                 ?: drv_options_suggest(drv_display_options(self->command), name)
                                           : NULL;

    for (const char *const *lacked = self->dialect->unsupported; lacked && *lacked; lacked++) {
        if (g_ascii_strcasecmp(*lacked, name) == 0)
            return drv_fail(error, DRV_ERROR_USAGE, "%s %.*s is not supported", self->command->name, length, word);
    }
    drv_error_set(error, DRV_ERROR_USAGE, "%s has no option %.*s", self->command->name, length, word);
    return nearest && drv_hint(error, "did you mean --%s?", nearest);
}

static void blank_secret(const DrvOption *option, char *value)
{
    char *equals = option->letter == 'D' ? strchr(value, '=') : NULL;
    g_autofree char *key = equals ? g_ascii_strdown(value, equals - value) : NULL;

    if (option->is_secret)
        memset(value, 'x', strlen(value));
    else if (key && g_regex_match_simple("secret|token|password|key$|account\\.key\\.|\\.sas\\.", key, G_REGEX_RAW, 0))
        memset(equals + 1, 'x', strlen(equals + 1));
}

static gboolean set(Parser *self, const char *name, const char *value, GError **error)
{
    return drover_job_set(self->job, name, value) == 0 || drv_job_fail(self->job, DRV_ERROR_USAGE, error);
}

static gboolean parse_option(Parser *self, const DrvOption *option, char *value, GError **error)
{
    g_autofree char *pair = NULL;

    if (option->type != DRV_OPTION_FLAG && !option->bare_value && !value && *self->next)
        value = *self->next++;
    if (option->takes_two && value && *self->next)
        pair = g_strconcat(value, "/", *self->next++, NULL);
    if (option == &json || option == &quiet || option == &help)
        return drv_option_set(option, self->display, value, error) || drv_prefix(error, "bad --%s: ", option->name);
    gboolean ok = set(self, option->name, pair ?: value, error);
    if (value)
        blank_secret(option, value);
    return ok;
}

static gboolean assign_operands(Parser *self, const GPtrArray *operands, GError **error)
{
    guint rows_left = 0, next = 0;

    for (DrvOptionTable row = self->command->options; *row; row++)
        rows_left += !(*row)->help;
    for (DrvOptionTable row = self->command->options; *row; row++) {
        if ((*row)->help)
            continue;
        guint left = operands->len - next;
        rows_left--;
        for (guint count = (*row)->type == DRV_OPTION_LIST ? left - MIN(left, rows_left) : MIN(left, 1); count > 0;
             count--) {
            if (!set(self, (*row)->name, operands->pdata[next++], error))
                return FALSE;
        }
    }
    return next == operands->len ||
           drv_fail(error, DRV_ERROR_USAGE, "too many arguments: %s takes %s", self->command->name,
                    *self->command->operands ? self->command->operands : "only options");
}

gboolean drv_arguments_parse(const DrvCommand *command, char **words, drover_job *job, DrvDisplayOptions *display,
                             GError **error)
{
    Parser self = {command, drv_command_dialect(command), job, display, words};
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    g_autoptr(GError) first = NULL;

    for (gboolean takes_options = TRUE; *self.next;) {
        char *word = *self.next++, *value = NULL;
        gboolean is_dashed = takes_options && word[0] == '-' && word[1];
        gboolean is_help_verb = self.dialect->passes_unknown && g_str_equal(word, "-help") && *self.next;
        const DrvOption *option = is_dashed && !is_help_verb ? recognize(&self, word, &value) : NULL;
        if (is_dashed && g_str_equal(word, "--")) {
            takes_options = FALSE;
        } else if (option) {
            parse_option(&self, option, value, first ? NULL : &first);
        } else if (is_dashed && !self.dialect->passes_unknown) {
            refuse_option(&self, word, first ? NULL : &first);
        } else {
            g_ptr_array_add(operands, word);
            takes_options &= !self.dialect->ends_at_operand;
        }
    }
    return first ? drv_propagate(error, &first) : assign_operands(&self, operands, error);
}
