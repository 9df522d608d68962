/* -chmod, -chown and -chgrp. */
#include "shell/path_data.h"
#include "storage/cluster.h"

#define NAME "[-+_./@a-zA-Z0-9]"
#define CLAUSE "\\s*([ugoa]*)([+=-]+)([rwxXt]+)\\s*"
#define IF_EXECUTABLE 8 /* X */

/* For others, the group, the owner and the sticky bit. As in Hadoop, a later clause replaces an earlier one's edit. */
typedef struct {
    char how[4]; /* +, - or =; 0 to leave it */
    guint rights[4];
} ModeEdit;

static void add_clause(ModeEdit *self, const char *who, const char *how, const char *what)
{
    guint rights = (strchr(what, 'r') ? 4 : 0) | (strchr(what, 'w') ? 2 : 0) | (strchr(what, 'x') ? 1 : 0) |
                   (strchr(what, 'X') ? 1 | IF_EXECUTABLE : 0);

    for (guint i = 0; i < 4; i++) {
        if (strchr(who, "oguo"[i]) || !strpbrk(who, "ugo")) {
            self->how[i] = how[strlen(how) - 1];
            self->rights[i] = i < 3 ? rights : strchr(what, 't') != NULL;
        }
    }
}

/* The captures, if all of `text` matches. */
static GStrv capture(const char *pattern, const char *text)
{
    g_autofree char *whole = g_strconcat("^(?:", pattern, ")\\z", NULL);
    g_autoptr(GRegex) regex = g_regex_new(whole, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch_all(match) : NULL;
}

static gboolean parse_mode(ModeEdit *self, const char *text)
{
    g_auto(GStrv) octal = capture("\\s*\\+?([01]?[0-7]{3})\\s*", text);
    g_auto(GStrv) clauses = g_strsplit(octal ? "" : text, ",", -1);
    gboolean is_valid = octal != NULL;

    for (guint i = 0; octal && i < 4; i++) {
        self->how[i] = '=';
        self->rights[i] = g_ascii_strtoull(octal[1], NULL, 8) >> (3 * i) & 7;
    }
    for (char **clause = clauses; *clause; clause++) {
        g_auto(GStrv) parts = capture(CLAUSE, *clause);
        if (!parts && (**clause || !is_valid))
            return FALSE;
        if (parts)
            add_clause(self, parts[1], parts[2], parts[3]);
        is_valid = TRUE;
    }
    return is_valid;
}

static guint32 edit_mode(const ModeEdit *self, const DrvPathData *item)
{
    gboolean is_executable = drv_path_data_is_directory(item) || (item->entry.mode & 0111);
    guint32 mode = 0;

    for (guint i = 0; i < 4; i++) {
        guint now = item->entry.mode >> (3 * i) & 7, given = self->rights[i] & 7;
        guint next = self->how[i] == '=' ? given : self->how[i] == '-' ? now & ~given : now | given;
        mode |= ((self->rights[i] & IF_EXECUTABLE) && !is_executable ? next & 6 : next) << (3 * i);
    }
    return mode;
}

static gboolean set_access(const DrvPathData *item, const DrvAttributes *wanted, GError **error)
{
    if (drv_path_data_can(item, DRV_CAP_ACCESS_CONTROL))
        return drv_cluster_set_access(item->entry.storage, item->entry.path, wanted, error);
    return drv_storage_set_attributes(item->entry.storage, item->entry.path, wanted, error);
}

static gboolean change(const DrvPathData *item, const DrvAttributes *wanted, const char *what, GError **error)
{
    return set_access(item, wanted, error) || drv_stock_text(error, "changing %s of '%s': %s", what, item->shown,
                                                             drv_error_stock_text(*error) ?: (*error)->message);
}

static gboolean change_mode(G_GNUC_UNUSED const DrvShell *shell, const DrvPathData *listed, gpointer edit,
                            GError **error)
{
    g_autoptr(DrvAttributes) access = NULL;
    DrvPathData item;

    if (!drv_path_data_read_access(listed, &item, &access, error))
        return FALSE;
    const DrvAttributes wanted = {.has_mode = TRUE, .mode = edit_mode(edit, &item)};
    return wanted.mode == item.entry.mode || change(&item, &wanted, "permissions", error);
}

static gboolean run_chmod(DrvShell *shell, GError **error)
{
    const char *text = *shell->operands++;
    ModeEdit edit = {0};

    if (!parse_mode(&edit, text))
        return drv_fail(error, DRV_ERROR_USAGE, "chmod : mode '%s' does not match the expected pattern.", text) ||
               drv_hint(error, "write a mode such as 755 or u+w,go-rx");
    return drv_visit_operands(&(DrvVisitor){shell, change_mode, &edit, .recurses = drv_shell_has(shell, "R")}, error);
}

static gboolean change_owners(G_GNUC_UNUSED const DrvShell *shell, const DrvPathData *listed, gpointer data,
                              GError **error)
{
    const DrvAttributes *wanted = data;
    g_autoptr(DrvAttributes) access = NULL;
    DrvPathData item;

    if (!drv_path_data_read_access(listed, &item, &access, error))
        return FALSE;
    const DrvAttributes changes = {.owner = g_strcmp0(wanted->owner, item.entry.owner) ? wanted->owner : NULL,
                                   .group = g_strcmp0(wanted->group, item.entry.group) ? wanted->group : NULL};
    return (!changes.owner && !changes.group) || change(&item, &changes, "ownership", error);
}

static gboolean run_chown(DrvShell *shell, GError **error)
{
    const char *text = *shell->operands++;
    gboolean is_group = g_str_equal(shell->verb->name, "chgrp");
    g_auto(GStrv) names = capture(is_group ? "\\s*()(" NAME "*)\\s*" : "\\s*(" NAME "*):?(" NAME "*)\\s*", text);

    if (!names || (is_group && !*names[2]))
        return drv_fail(error, DRV_ERROR_USAGE, "'%s' does not match expected pattern for %s", text,
                        is_group ? "group" : "[owner][:group].");
    if (!*names[1] && !*names[2])
        return drv_fail(error, DRV_ERROR_USAGE, "'%s' does not specify owner or group.", text);
    DrvAttributes wanted = {.owner = *names[1] ? names[1] : NULL, .group = *names[2] ? names[2] : NULL};
    return drv_visit_operands(&(DrvVisitor){shell, change_owners, &wanted, .recurses = drv_shell_has(shell, "R")},
                              error);
}

const DrvVerb drv_permission_verbs[] = {
    {"chmod", "[-R] MODE PATH...", 2, 0, run_chmod, NULL, "Change modes"},
    {"chown", "[-R] [OWNER][:GROUP] PATH...", 2, 0, run_chown, NULL, "Change owners and groups"},
    {"chgrp", "[-R] GROUP PATH...", 2, 0, run_chown, NULL, "Change groups"},
    {0},
};
