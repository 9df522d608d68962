#include "job/launcher.h"

#include "base/text.h"

/* How many of `words` the spelling takes; 0 if it is another. */
static guint match(const char *spelling, char **words)
{
    g_auto(GStrv) patterns = g_strsplit(spelling, " ", -1);
    guint count = 0;

    for (; patterns[count]; count++) {
        if (!words[count] || !g_pattern_match_simple(patterns[count], words[count]))
            return 0;
    }
    return count;
}

static gboolean is_in_jindos_dialect(char **words)
{
    for (; *words; words++) {
        if (**words == '-' && g_regex_match_simple("^--?(src|dest)(=|$)", *words, G_REGEX_CASELESS | G_REGEX_RAW, 0))
            return TRUE;
    }
    return FALSE;
}

const DrvCommand *drv_launcher_find(char ***words)
{
    const DrvCommand *best = NULL, *command = NULL;
    guint longest = 0;

    for (guint i = 0; (command = drv_command_at(i)); i++) {
        guint count = match(command->name, *words);
        for (const char *const *spelling = command->spellings; spelling && *spelling; spelling++) {
            guint other = match(*spelling, *words);
            count = MAX(count, other);
        }
        if (count > longest) {
            longest = count;
            best = command;
        }
    }
    *words += longest;
    if (best && g_str_equal(best->name, "distcp") && is_in_jindos_dialect(*words))
        return drv_command_find("jindo distcp") ?: best;
    return best;
}

gboolean drv_launcher_is_family(const char *word)
{
    g_autofree char *prefix = g_strconcat(word, " ", NULL);
    const DrvCommand *command = NULL;

    for (guint i = 0; (command = drv_command_at(i)) && !g_str_has_prefix(command->name, prefix);)
        i++;
    return command != NULL;
}

const char *drv_launcher_suggest(const char *typed)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const DrvCommand *command = NULL;

    for (guint i = 0; (command = drv_command_at(i)); i++) {
        g_autofree char *family = g_strndup(command->name, strcspn(command->name, " "));
        if (!command->summary)
            continue;
        g_ptr_array_add(names, (char *)command->name);
        g_ptr_array_add(names, (char *)drv_text_intern(family));
    }
    g_ptr_array_add(names, NULL);
    const char *nearest = drv_suggest_word((const char *const *)names->pdata, typed);
    return g_strcmp0(nearest, typed) != 0 ? nearest : NULL;
}

const char *drv_launcher_take_config(char ***words)
{
    char **line = *words;

    if (!*line || !g_strv_contains((const char *const[]){"hadoop", "hdfs", "yarn", NULL}, *line))
        return NULL;
    if (g_strcmp0(line[1], "--config") != 0 || !line[2])
        return NULL;
    const char *directory = line[2];
    line[2] = line[0];
    *words += 2;
    return directory;
}
