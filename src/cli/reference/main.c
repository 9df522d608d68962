/* usage: drover-reference FOLDER */
#include "cli/reference/reference.h"
#include "job/arguments.h"

#include <stdio.h>

const DrvCommand *drv_reference_command(guint index)
{
    const DrvCommand *command = NULL;

    for (guint i = 0; (command = drv_command_at(i)); i++) {
        if (command->summary && index-- == 0)
            break;
    }
    return command;
}

GPtrArray *drv_reference_options(const DrvCommand *command)
{
    const DrvOptionTable tables[] = {command->options, drv_display_options(command)};
    GPtrArray *options = g_ptr_array_new();

    for (gsize i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (DrvOptionTable row = tables[i]; *row; row++) {
            if ((*row)->help)
                g_ptr_array_add(options, (gpointer)*row);
        }
    }
    return options;
}

char **drv_reference_verbs(const DrvCommand *command)
{
    g_autoptr(GStrvBuilder) verbs = g_strv_builder_new();
    g_autoptr(GString) help = g_string_new(NULL);

    if (drv_command_dialect(command)->append_help)
        drv_command_dialect(command)->append_help(help);
    g_auto(GStrv) lines = g_strsplit(help->str, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (*g_strstrip(*line) == '-')
            g_strv_builder_add(verbs, *line);
    }
    return g_strv_builder_end(verbs);
}

char *drv_reference_page_name(const DrvCommand *command)
{
    return g_strdelimit(g_strconcat("drover-", command->name, NULL), " ", '-');
}

static gboolean save(const char *folder, const char *name, char *text, GError **error)
{
    g_autofree char *owned = text, *path = g_build_filename(folder, name, NULL), *parent = g_path_get_dirname(path);

    g_mkdir_with_parents(parent, 0777);
    return g_file_set_contents_full(path, owned, -1, G_FILE_SET_CONTENTS_NONE, 0666, error);
}

static gboolean save_all(const char *folder, GError **error)
{
    const DrvCommand *command = NULL;

    for (guint i = 0; (command = drv_reference_command(i)); i++) {
        g_autofree char *page = drv_reference_page_name(command), *name = g_strdup_printf("man1/%s.1", page);
        if (!save(folder, name, drv_reference_page(command), error))
            return FALSE;
    }
    return save(folder, "man1/drover.1", drv_reference_overview(), error) &&
           save(folder, "drover.bash", drv_reference_bash(), error) &&
           save(folder, "_drover", drv_reference_zsh(), error);
}

int main(int count, char **arguments)
{
    g_autoptr(GError) error = NULL;

    if (count == 2 && save_all(arguments[1], &error))
        return 0;
    (void)fprintf(stderr, "drover-reference: %s\n", error ? error->message : "name one folder");
    return 1;
}
