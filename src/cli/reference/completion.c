#include "cli/reference/reference.h"

/* Follows a function that sets `flags`, `valued` and `paths` for a command's name, and a list of all names. */
static const char bash_driver[] =
    "_drover() {\n"
    "  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} flags valued paths name offers\n"
    "  local typed=\"${COMP_WORDS[*]:1:COMP_CWORD-1}\"\n"
    "  typed+=${typed:+ }\n"
    "  if ! _drover_options \"$typed\"; then\n"
    "    [[ $typed ]] || offers='--help --version'\n"
    "    for name in \"${_drover_commands[@]}\"; do\n"
    "      [[ $name == \"$typed\"* ]] && name=${name#\"$typed\"} && offers+=\" ${name%% *}\"\n"
    "    done\n"
    "  elif [[ \" $valued \" == *\" $before \"* && $before ]]; then\n"
    "    offers=\n"
    "  elif [[ $word == -* && \" $paths \" != *\" $before \"* ]]; then\n"
    "    offers=\"$flags $valued $paths\"\n"
    "  else\n"
    "    compopt -o filenames 2>/dev/null\n"
    "    mapfile -t COMPREPLY < <(compgen -f -- \"$word\")\n"
    "    return 0\n"
    "  fi\n"
    "  mapfile -t COMPREPLY < <(compgen -W \"$offers\" -- \"$word\" | sort -u)\n"
    "}\n"
    "complete -F _drover drover\n";

/* Follows a case that sets `specs`, and a list of all names with their summaries. */
static const char zsh_driver[] = "if (( $#specs )); then\n"
                                 "  shift $depth words\n"
                                 "  (( CURRENT -= depth ))\n"
                                 "  _arguments $specs '*:place:_files'\n"
                                 "else\n"
                                 "  for name in ${(M)names:#$typed*}; do\n"
                                 "    name=${name#$typed}\n"
                                 "    [[ ${name%%:*} == *' '* ]] && name=${name%% *}\n"
                                 "    specs+=($name)\n"
                                 "  done\n"
                                 "  _describe command specs\n"
                                 "fi\n";

static gboolean takes_word(const DrvOption *option)
{
    return option->type != DRV_OPTION_FLAG && !option->bare_value;
}

static gboolean takes_path(const DrvOption *option)
{
    return takes_word(option) && g_strv_contains((const char *const[]){"FILE", "DIR", "URL", NULL}, option->value_name);
}

/* Each way to write the option, joined by spaces. */
static char *forms_of(const DrvCommand *command, const DrvOption *option)
{
    GString *forms = g_string_new(NULL);

    g_string_printf(forms, "--%s", option->name);
    if (drv_command_dialect(command)->has_long_single_dash)
        g_string_append_printf(forms, " -%s", option->name);
    if (option->letter)
        g_string_append_printf(forms, " -%c", option->letter);
    return g_string_free(forms, FALSE);
}

static void append_bash_case(GString *script, const DrvCommand *command)
{
    g_autoptr(GString) flags = g_string_new(NULL), valued = g_string_new(NULL), paths = g_string_new(NULL);
    g_autoptr(GPtrArray) options = drv_reference_options(command);
    g_auto(GStrv) verbs = drv_reference_verbs(command);

    for (guint i = 0; i < options->len; i++) {
        const DrvOption *option = options->pdata[i];
        g_autofree char *forms = forms_of(command, option);
        g_string_append_printf(takes_path(option) ? paths : takes_word(option) ? valued : flags, " %s", forms);
    }
    for (char **verb = verbs; *verb; verb++)
        g_string_append_printf(flags, " %.*s", (int)strcspn(*verb, " "), *verb);
    g_string_append_printf(script, "  '%s '*) flags='%s' valued='%s' paths='%s' ;;\n", command->name, flags->str,
                           valued->str, paths->str);
}

char *drv_reference_bash(void)
{
    GString *script = g_string_new("# bash completion for drover " DROVER_VERSION "\n_drover_commands=(");
    const DrvCommand *command = NULL;

    for (guint i = 0; (command = drv_reference_command(i)); i++)
        g_string_append_printf(script, " '%s'", command->name);
    g_string_append(script, " )\n_drover_options() {\n  case $1 in\n");
    for (guint i = 0; (command = drv_reference_command(i)); i++)
        append_bash_case(script, command);
    g_string_append_printf(script, "  *) return 1 ;;\n  esac\n}\n%s", bash_driver);
    return g_string_free(script, FALSE);
}

/* One word for _arguments: the option or verb, its description, and what follows it. */
static void append_spec(GString *script, const char *form, const char *help, const char *values)
{
    g_autoptr(GString) description = g_string_new(help);

    g_string_replace(description, "[", "\\[", 0);
    g_string_replace(description, "]", "\\]", 0);
    g_autofree char *spec = g_strdup_printf("%s[%s]%s", form, description->str, values), *word = g_shell_quote(spec);
    g_string_append_printf(script, "  %s\n", word);
}

static void append_zsh_option(GString *script, const DrvCommand *command, const DrvOption *option)
{
    g_autofree char *joined = forms_of(command, option);
    g_auto(GStrv) forms = g_strsplit(joined, " ", -1);
    const char *values = takes_path(option)   ? ":path:_files"
                         : option->takes_two  ? ":first: :second: "
                         : takes_word(option) ? ":value: "
                                              : "";

    for (char **form = forms; *form; form++) {
        g_autofree char *marked = g_strconcat(option->type == DRV_OPTION_LIST ? "*" : "", *form, NULL);
        append_spec(script, marked, option->help, values);
    }
}

static void append_zsh_case(GString *script, const DrvCommand *command)
{
    g_autoptr(GPtrArray) options = drv_reference_options(command);
    g_auto(GStrv) verbs = drv_reference_verbs(command), words = g_strsplit(command->name, " ", -1);

    g_string_append_printf(script, "'%s '*) depth=%u specs=(\n", command->name, g_strv_length(words));
    for (guint i = 0; i < options->len; i++)
        append_zsh_option(script, command, options->pdata[i]);
    for (char **verb = verbs; *verb; verb++) {
        g_autofree char *name = g_strndup(*verb, strcspn(*verb, " "));
        append_spec(script, name, *verb, "");
    }
    g_string_append(script, ") ;;\n");
}

char *drv_reference_zsh(void)
{
    GString *script = g_string_new("#compdef drover\nlocal name depth typed=\nlocal -a specs names=(\n");
    const DrvCommand *command = NULL;

    for (guint i = 0; (command = drv_reference_command(i)); i++) {
        g_autofree char *entry = g_strjoin(":", command->name, command->summary, NULL), *word = g_shell_quote(entry);
        g_string_append_printf(script, "  %s\n", word);
    }
    g_string_append(script, ")\n(( CURRENT > 2 )) && typed=\"${words[2,CURRENT-1]} \"\ncase $typed in\n");
    for (guint i = 0; (command = drv_reference_command(i)); i++)
        append_zsh_case(script, command);
    g_string_append_printf(script, "esac\n%s", zsh_driver);
    return g_string_free(script, FALSE);
}
