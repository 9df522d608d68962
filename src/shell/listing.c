/* -ls, -stat and -test. */
#include "shell/format.h"
#include "shell/path_data.h"
#include "storage/cluster.h"

#include <unistd.h>

#define GROUP 100 /* a recursive listing measures its columns this many lines ahead */

/* Columns only ever widen, from one directory to the next. */
typedef struct {
    const DrvShell *shell;
    DrvListOrder order;
    gboolean recurses, is_sorted;
    int replication, owner, group, size;
    int policy;           /* of erasure coding; as in the stock tool, this one starts anew with each measuring */
    gboolean has_printed; /* since the last measuring */
} Listing;

typedef struct {
    Listing *listing;
    GPtrArray *items;
} Group;

static const char *policy_of(const DrvEntry *entry)
{
    if (entry->erasure_policy && *entry->erasure_policy)
        return entry->erasure_policy;
    return entry->type == DRV_ENTRY_FILE ? "Replicated" : "";
}

static gboolean measure(GBytes *bytes, gpointer data, G_GNUC_UNUSED GError **error)
{
    Listing *self = data;
    DrvEntry entry = drv_path_data_unpack(bytes).entry;

    self->replication = MAX(self->replication, drv_text_width(drv_show_size(entry.replication, FALSE).text));
    self->policy = MAX(self->has_printed ? 0 : self->policy, drv_text_width(policy_of(&entry)));
    self->has_printed = FALSE;
    self->owner = MAX(self->owner, drv_text_width(entry.owner));
    self->group = MAX(self->group, drv_text_width(entry.group));
    self->size = MAX(self->size, drv_text_width(drv_show_size((gint64)entry.size, FALSE).text));
    return TRUE;
}

static char *hide_unprintable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *shown = g_string_new(NULL);

    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        g_string_append_unichar(shown, g_unichar_type(character) <= G_UNICODE_SURROGATE ? '?' : character);
    }
    return g_string_free(shown, FALSE);
}

static void print_line(const Listing *self, const DrvPathData *item)
{
    const DrvShell *shell = self->shell;
    const DrvEntry *entry = &item->entry;
    g_autofree char *hidden = drv_shell_has(shell, "q") ? hide_unprintable(item->shown) : NULL;
    g_autofree char *policy = drv_shell_has(shell, "e")
                                  ? g_strdup_printf("%-*s%s", self->policy, policy_of(entry), self->policy ? " " : "")
                                  : NULL;

    if (drv_shell_has(shell, "C")) {
        drv_shell_print(shell, "%s\n", item->shown);
        return;
    }
    drv_shell_print(
        shell, "%c%s%c%*s %-*s %-*s %s%*s %s %s\n", drv_path_data_is_directory(item) ? 'd' : '-',
        drv_show_mode(entry->mode).text, entry->flags & DRV_HAS_ACL ? '+' : ' ', self->replication,
        entry->type == DRV_ENTRY_FILE ? drv_show_size(entry->replication, FALSE).text : "-",
        drv_text_padding(entry->owner, self->owner), entry->owner, drv_text_padding(entry->group, self->group),
        entry->group, policy ?: "", self->size, drv_show_size((gint64)entry->size, drv_shell_has(shell, "h")).text,
        drv_show_time(drv_shell_has(shell, "u") ? entry->atime : entry->mtime, FALSE).text, hidden ?: item->shown);
}

static gboolean list_directory(Listing *self, const DrvPathData *directory, GError **error);

static gboolean print_item(GBytes *bytes, gpointer data, GError **error)
{
    Listing *self = data;
    DrvPathData item = drv_path_data_unpack(bytes);

    print_line(self, &item);
    self->has_printed = TRUE;
    return !self->recurses || !drv_path_data_is_directory(&item) || list_directory(self, &item, error) ||
           drv_shell_fail(self->shell, item.shown, error);
}

static gboolean print_group(Group *self, GError **error)
{
    for (guint i = 0; i < self->items->len; i++) {
        if (!print_item(self->items->pdata[i], self->listing, error))
            return FALSE;
    }
    g_ptr_array_set_size(self->items, 0);
    return TRUE;
}

static gboolean add_to_group(GBytes *bytes, gpointer data, GError **error)
{
    Group *self = data;

    g_ptr_array_add(self->items, g_bytes_ref(bytes));
    return measure(bytes, self->listing, error) && (self->items->len < GROUP || print_group(self, error));
}

/* The stock tool takes no notice of the order that a recursive listing asks for, but to sort it by name. */
static gboolean list_directory(Listing *self, const DrvPathData *directory, GError **error)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(DrvSpool) items =
        self->recurses ? drv_path_data_list(directory, self->is_sorted ? DRV_BY_NAME : DRV_AS_LISTED, FALSE, error)
                       : drv_path_data_list(directory, self->order, drv_shell_has(self->shell, "r"), error);
    Group group = {self, waiting};

    if (!items)
        return FALSE;
    if (!self->is_sorted)
        return drv_spool_each(items, add_to_group, &group, error) && print_group(&group, error);
    if (!self->recurses && !drv_shell_has(self->shell, "C") && drv_spool_count(items) > 0)
        drv_shell_print(self->shell, "Found %" G_GUINT64_FORMAT " items\n", drv_spool_count(items));
    return drv_spool_each(items, measure, self, error) && drv_spool_each(items, print_item, self, error);
}

static gboolean list_operand(GBytes *bytes, gpointer data, GError **error)
{
    Listing *self = data;
    DrvPathData item = drv_path_data_unpack(bytes);

    if (drv_shell_has(self->shell, "e") && !drv_path_data_can(&item, DRV_CAP_CLUSTER))
        return drv_fail(error, DRV_ERROR_USAGE, "-e is for HDFS alone, and `%s' is not there", item.shown);
    if (item.exists && (!drv_path_data_is_directory(&item) || drv_shell_has(self->shell, "d")))
        return measure(bytes, self, error) && print_item(bytes, self, error);
    return (drv_path_data_expect_directory(&item, error) && list_directory(self, &item, error)) ||
           drv_shell_fail(self->shell, item.shown, error);
}

static gboolean run_ls(DrvShell *shell, GError **error)
{
    g_autoptr(DrvSpool) items = drv_path_data_expand(shell, DRV_OPERANDS_GLOB, error);
    Listing self = {.shell = shell, .replication = 3, .size = 10};

    self.recurses = (drv_shell_has(shell, "R") || g_str_equal(shell->verb->name, "lsr")) && !drv_shell_has(shell, "d");
    self.order = drv_shell_has(shell, "t")   ? (drv_shell_has(shell, "u") ? DRV_BY_ATIME : DRV_BY_MTIME)
                 : drv_shell_has(shell, "S") ? DRV_BY_SIZE
                                             : DRV_BY_NAME;
    self.is_sorted = !self.recurses || self.order != DRV_BY_NAME || drv_shell_has(shell, "r");
    return items && drv_spool_each(items, list_operand, &self, error);
}

static void append_field(GString *line, char letter, const DrvEntry *entry)
{
    const struct {
        char letter;
        const char *text;
    } texts[] = {{'F', entry->type == DRV_ENTRY_DIRECTORY ? "directory"
                       : entry->type == DRV_ENTRY_FILE    ? "regular file"
                                                          : "symlink"},
                 {'g', entry->group},
                 {'n', entry->name},
                 {'u', entry->owner}};
    const gint64 numbers[] = {(gint64)entry->size, (gint64)entry->block_size, entry->replication,
                              entry->atime / DRV_NS_PER_MS, entry->mtime / DRV_NS_PER_MS};
    static const char number_letters[] = "borXY";

    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (texts[i].letter == letter) {
            g_string_append(line, texts[i].text);
            return;
        }
    }
    if (strchr(number_letters, letter))
        g_string_append(line, drv_show_size(numbers[strchr(number_letters, letter) - number_letters], FALSE).text);
    else if (letter == 'a')
        g_string_append_printf(line, "%o", entry->mode);
    else if (letter == 'A')
        g_string_append(line, drv_show_mode(entry->mode).text);
    else if (letter == 'x' || letter == 'y')
        g_string_append(line, drv_show_time(letter == 'x' ? entry->atime : entry->mtime, TRUE).text);
    else
        g_string_append_c(line, letter);
}

static gboolean print_status(const DrvShell *shell, const DrvPathData *item, gpointer format,
                             G_GNUC_UNUSED GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);

    for (const char *at = format; *at; at++) {
        if (*at != '%')
            g_string_append_c(line, *at);
        else if (at[1])
            append_field(line, *++at, &item->entry);
    }
    drv_shell_print(shell, "%s\n", line->str);
    return TRUE;
}

static gboolean run_stat(DrvShell *shell, GError **error)
{
    char *format = strchr(*shell->operands, '%') ? *shell->operands++ : "%y";

    if (!*shell->operands)
        return drv_fail(error, DRV_ERROR_USAGE, "Not enough arguments: expected 1 but got 0");
    return drv_visit_operands(&(DrvVisitor){shell, print_status, format, .recurses = drv_shell_has(shell, "R")}, error);
}

/* An object store has no way to ask, and Hadoop takes that for a yes. */
static gboolean has_rights(const DrvPathData *item, guint rights, GError **error)
{
    if (!drv_path_data_can(item, DRV_CAP_CLUSTER))
        return !drv_path_data_can(item, DRV_CAP_ATTRIBUTES) || access(item->entry.path, (int)rights) == 0;
    if (drv_cluster_check_access(item->entry.storage, item->entry.path, rights, error))
        return TRUE;
    if (drv_error_is(*error, DRV_ERROR_DENIED))
        g_clear_error(error);
    return FALSE;
}

static gboolean test_item(const DrvShell *shell, const DrvPathData *item, G_GNUC_UNUSED gpointer data, GError **error)
{
    gboolean holds = item->exists && (drv_shell_has(shell, "d")   ? drv_path_data_is_directory(item)
                                      : drv_shell_has(shell, "f") ? item->entry.type == DRV_ENTRY_FILE
                                      : drv_shell_has(shell, "s") ? item->entry.size > 0
                                      : drv_shell_has(shell, "z") ? item->entry.size == 0
                                      : drv_shell_has(shell, "r") ? has_rights(item, R_OK, error)
                                      : drv_shell_has(shell, "w") ? has_rights(item, W_OK, error)
                                                                  : TRUE);

    shell->report->differences += !holds;
    return !*error;
}

static gboolean run_test(DrvShell *shell, GError **error)
{
    if (g_hash_table_size(shell->options) != 1)
        return drv_fail(error, DRV_ERROR_USAGE,
                        g_hash_table_size(shell->options) ? "Only one test flag is allowed" : "No test flag given");
    return drv_visit_operands(&(DrvVisitor){shell, test_item, .takes_missing = TRUE}, error);
}

#define LS_USAGE "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [-u] [-e] [PATH]..."

const DrvVerb drv_listing_verbs[] = {
    {"ls", LS_USAGE, 0, 0, run_ls, NULL, "List files and the contents of directories"},
    {"lsr", LS_USAGE, 0, 0, run_ls, NULL, "List recursively, as -ls -R does"},
    {"stat", "[-R] [FORMAT] PATH...", 1, 0, run_stat, NULL, "Print fields of each path's status"},
    {"test", "{-d|-e|-f|-s|-z|-r|-w} PATH", 1, 1, run_test, NULL, "Exit 0 if the test holds, and 1 if not"},
    {0},
};
