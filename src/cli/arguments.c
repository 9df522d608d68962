#include "cli/arguments.h"

#define FIELD(name) .offset = offsetof(DrvDisplayOptions, name)

static const DrvOption json = {
    .name = "json", FIELD(json), .help = "Print JSON, an object a line; the last is the summary"};
static const DrvOption quiet = {
    .name = "quiet", .letter = 'q', FIELD(quiet), .help = "Print no progress and no summary"};
static const DrvOption help = {.name = "help", .letter = 'h', FIELD(help), .help = "Print this help"};

const DrvOption *const drv_display_options[] = {&json, &quiet, &help, NULL};

typedef struct {
    const DrvCommand *command;
    const DrvDialect *dialect;
    drover_job *job;
    DrvDisplayOptions *display;
    char **next;
    guint operands;
} Parser;

static const DrvOption *find(const Parser *self, const char *name, char letter)
{
    const DrvOptionTable tables[] = {self->command->options, drv_display_options};

    for (gsize i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (DrvOptionTable row = tables[i]; *row; row++) {
            if ((*row)->help && (name ? g_str_equal((*row)->name, name) : (*row)->letter == letter))
                return *row;
        }
    }
    return NULL;
}

/* The value is left out of the message, since it may be a secret. */
static gboolean refuse_option(const Parser *self, const char *word, const char *name, GError **error)
{
    int length = (int)strcspn(word, "=");
    const char *nearest = strlen(name) > 2 ? drv_options_suggest(self->command->options, name)
                                                 ?: drv_options_suggest(drv_display_options, name)
                                           : NULL;
    g_autofree char *stem =
        g_strndup(name, *name == 'p' && !name[1 + strspn(name + 1, "rbugpcaxte")] ? 1 : strcspn(name, G_CSET_DIGITS));

    if (g_strv_contains(self->dialect->unsupported, stem))
        return drv_fail(error, DRV_ERROR_USAGE, "%s %.*s is not supported yet", self->command->name, length, word);
    drv_error_set(error, DRV_ERROR_USAGE, "%s has no option %.*s", self->command->name, length, word);
    return nearest && drv_hint(error, "did you mean --%s?", nearest);
}

static void blank_secret(char *definition)
{
    char *equals = strchr(definition, '=');
    g_autofree char *key = equals ? g_ascii_strdown(definition, equals - definition) : NULL;

    if (key &&
        (strstr(key, "secret") || strstr(key, "token") || strstr(key, "password") || g_str_has_suffix(key, "key")))
        memset(equals + 1, 'x', strlen(equals + 1));
}

static gboolean set(Parser *self, const char *name, const char *value, GError **error)
{
    return drover_job_set(self->job, name, value) == 0 ||
           drv_fail(error, DRV_ERROR_USAGE, "%s", drover_job_error(self->job));
}

static gboolean parse_option(Parser *self, char *word, GError **error)
{
    char *text = word + (word[1] == '-' ? 2 : 1), *equals = strchr(text, '=');
    g_autofree char *name = g_strndup(text, strcspn(text, "="));
    const DrvOption *option = word[1] == '-' || self->dialect->has_long_single_dash ? find(self, name, 0) : NULL;
    char *value = equals ? equals + 1 : NULL;

    if (!option && word[1] != '-') {
        option = find(self, NULL, *text);
        value = text[1] ? text + 1 : NULL;
        option = option && option->type == DRV_OPTION_FLAG && value ? NULL : option;
    }
    if (!option)
        return refuse_option(self, word, name, error);
    if (option->type != DRV_OPTION_FLAG && !value && *self->next)
        value = *self->next++;
    if (drv_options_find(drv_display_options, option->name))
        return drv_option_set(option, self->display, value, error) || drv_prefix(error, "bad --%s: ", option->name);
    gboolean ok = set(self, option->name, value, error);
    if (value && option->letter == 'D')
        blank_secret(value);
    return ok;
}

static gboolean parse_operand(Parser *self, const char *word, GError **error)
{
    if (++self->operands <= 2)
        return set(self, self->operands == 1 ? "source" : "destination", word, error);
    return drv_fail(error, DRV_ERROR_USAGE, "%s takes one source and one destination", self->command->name);
}

gboolean drv_arguments_parse(const DrvCommand *command, char **words, drover_job *job, DrvDisplayOptions *display,
                             GError **error)
{
    Parser self = {command, drv_dialect_of(command->name), job, display, words, 0};
    g_autoptr(GError) first = NULL;

    for (gboolean takes_options = TRUE; *self.next;) {
        char *word = *self.next++;
        if (takes_options && g_str_equal(word, "--"))
            takes_options = FALSE;
        else if (takes_options && word[0] == '-' && word[1])
            parse_option(&self, word, first ? NULL : &first);
        else
            parse_operand(&self, word, first ? NULL : &first);
    }
    return !first || drv_propagate(error, &first);
}
