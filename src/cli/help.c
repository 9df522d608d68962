#include "cli/help.h"

#include "job/arguments.h"
#include "storage/location/schemes.h"

/* A command is under the first task whose pattern matches its name. */
static const struct {
    const char *title, *pattern;
} tasks[] = {
    {"Look first", "^(doctor|assess|hive (assess|check))$"},
    {"Move", "^(copy|sync|(hbase|table) copy|hive migrate)$"},
    {"Prove", "^(verify|hbase compare|(hive|table) verify)$"},
    {"Keep restore points", "^(\\w+ )?(backup|restore|list|prune)$|^hbase verify$"},
    {"Run every night", "^(run|status)$"},
    {"Mend a Hive table that was copied by hand", "^hive (inspect|repair)$"},
    {"Keep your scripts for Hadoop's own tools", ""},
};

static gsize task_of(const DrvCommand *command)
{
    gsize task = 0;

    while (!g_regex_match_simple(tasks[task].pattern, command->name, 0, 0))
        task++;
    return task;
}

static void append_task(GString *text, gsize task, const char *family)
{
    const DrvCommand *command = NULL;
    gboolean has_title = FALSE;

    for (guint i = 0; (command = drv_command_at(i)); i++) {
        if (!command->summary || !g_str_has_prefix(command->name, family ?: "") || task_of(command) != task)
            continue;
        if (!has_title)
            g_string_append_printf(text, "\n%s:\n", tasks[task].title);
        has_title = TRUE;
        g_string_append_printf(text, "  %-22s %s\n", command->name, command->summary);
    }
}

char *drv_help_overview(const char *family)
{
    GString *text =
        g_string_new("Usage: drover COMMAND [OPTION]... [ARGUMENT]...\n\nMoves and backs up Hadoop data, and "
                     "verifies every byte.\n");

    for (gsize task = 0; task < G_N_ELEMENTS(tasks); task++)
        append_task(text, task, family);
    g_autofree char *schemes = drv_schemes_describe(TRUE);
    g_string_append_printf(text,
                           "\nPlaces are %s URLs, or paths.\n"
                           "Configuration comes from HADOOP_CONF_DIR, -D and the AWS_* variables.\n"
                           "See drover COMMAND --help for the options, and drover --version for the version.\n",
                           schemes);
    return g_string_free(text, FALSE);
}

static void append_options(GString *text, DrvOptionTable table)
{
    for (; *table; table++) {
        const DrvOption *option = *table;
        if (!option->help)
            continue;
        g_autofree char *letter = option->letter ? g_strdup_printf("-%c,", option->letter) : g_strdup("");
        g_autofree char *form = drv_option_form(option);
        g_string_append_printf(text, "  %3s --%-18s %s", letter, form, option->help);
        if (option->default_value)
            g_string_append_printf(text, " (default %s)", option->default_value);
        g_string_append_c(text, '\n');
    }
}

char *drv_help_command(const DrvCommand *command)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "Usage: drover %s [OPTION]... %s\n\n%s.\n%s\n\nOptions:\n", command->name, command->operands,
                    command->summary ?: "For drover's own use", command->details);
    append_options(text, command->options);
    append_options(text, drv_display_options(command));
    if (drv_command_dialect(command)->append_help)
        drv_command_dialect(command)->append_help(text);
    g_string_append_printf(text, "\nExit codes: %s.\n", drv_command_dialect(command)->exit_codes);
    return g_string_free(text, FALSE);
}
