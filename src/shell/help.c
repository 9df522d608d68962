/* -help and -usage. */
#include "shell/shell.h"

static void print_verb(const DrvShell *shell, const DrvVerb *verb)
{
    if (g_str_equal(shell->verb->name, "usage"))
        drv_shell_print(shell, "Usage: hadoop fs [generic options] -%s %s\n", verb->name, verb->usage);
    else
        drv_shell_print(shell, "-%s %s :\n  %s.\n", verb->name, verb->usage, verb->summary);
}

static gboolean run_help(DrvShell *shell, GError **error)
{
    for (const DrvVerb *const *table = shell->tables; !*shell->operands && *table; table++) {
        for (const DrvVerb *verb = *table; verb->name; verb++)
            print_verb(shell, verb);
    }
    for (char **name = shell->operands; *name; name++) {
        g_autofree char *word = g_strconcat("-", *name, NULL);
        const DrvVerb *verb = drv_verb_find(shell->tables, word);
        if (!verb)
            return drv_fail(error, DRV_ERROR_USAGE, "`%s': Unknown command", *name);
        print_verb(shell, verb);
    }
    return TRUE;
}

const DrvVerb drv_help_verbs[] = {
    {"help", "[VERB]...", 0, 0, run_help, NULL, "Describe verbs"},
    {0},
};

const DrvVerb drv_synopsis_verbs[] = {
    {"usage", "[VERB]...", 0, 0, run_help, NULL, "Print the arguments of verbs"},
    {0},
};
