/* -rm, with the trash, and -rmdir. */
#include "base/context.h"
#include "base/path.h"
#include "shell/copy_move.h"
#include "storage/cluster.h"

/* NULL without an error if the trash is off. */
static char *find_trash(const DrvShell *shell, const DrvPathData *item, GError **error)
{
    DrvConf *conf = drv_stores_conf(shell->stores);
    DrvStorage *storage = item->entry.storage;
    gboolean is_on = FALSE, is_asked = g_ascii_strtod(drv_conf_get(conf, "fs.trash.interval") ?: "0", NULL) > 0;

    if (drv_shell_has(shell, "skipTrash"))
        return NULL;
    g_autofree char *root = drv_path_data_can(item, DRV_CAP_CLUSTER)
                                ? drv_cluster_trash_root(storage, &item->entry, &is_on, error)
                            : *storage->url ? g_build_path("/", "/user", item->entry.owner, ".Trash", NULL)
                                            : g_build_path("/", g_get_home_dir(), ".Trash", NULL);
    return is_on || is_asked ? g_steal_pointer(&root) : NULL;
}

/* A name that the trash has already gets the time after it. */
static gboolean move_to_trash(const DrvShell *shell, const DrvPathData *item, const char *trash, GError **error)
{
    DrvStorage *storage = item->entry.storage;
    g_autoptr(GString) target = g_string_append(g_string_append(g_string_new(trash), "/Current"), item->entry.path);
    g_autofree char *parent = drv_path_parent(target->str);
    DrvCopySpec spec;

    if (drv_path_below(item->entry.path, trash))
        return drv_fail(error, DRV_ERROR_FAILED, "it holds the trash");
    g_autoptr(DrvEntry) same_name = drv_storage_find(storage, target->str, error);
    if (*error || !drv_shell_copy_spec(shell, &spec, error))
        return FALSE;
    if (same_name)
        g_string_append_printf(target, "%" G_GINT64_FORMAT, g_get_real_time() / DRV_MS);
    spec.existing.policy = DRV_EXISTING_REFUSE;
    if (!same_name && drv_path_data_can(item, DRV_CAP_TRASH)
            ? !drv_storage_trash(storage, item->entry.path, error)
            : !drv_storage_mkdir(storage, parent, error) ||
                  !drv_shell_move(shell, spec, item, (DrvLocation){storage, target->str}, error))
        return FALSE;
    drv_warn("moved '%s%s' to the trash at %s", storage->url, item->entry.path, trash);
    return TRUE;
}

static gboolean remove_item(const DrvShell *shell, const DrvPathData *item, G_GNUC_UNUSED gpointer data, GError **error)
{
    gboolean takes_trees =
        drv_shell_has(shell, "r") || drv_shell_has(shell, "R") || g_str_equal(shell->verb->name, "rmr");

    if (!item->exists)
        return drv_shell_has(shell, "f") || drv_path_data_fail_missing(error);
    if (drv_path_data_is_directory(item) && !takes_trees)
        return drv_path_data_expect_file(item, error);
    if (g_str_equal(item->entry.path, "/"))
        return drv_fail(error, DRV_ERROR_FAILED, "the root is never removed");
    g_autofree char *trash = find_trash(shell, item, error);
    if (trash && !drv_path_below(trash, item->entry.path))
        return move_to_trash(shell, item, trash, error) || drv_hint(error, "-skipTrash removes it for good");
    if (*error || !drv_storage_remove_tree(item->entry.storage, item->entry.path, error))
        return FALSE;
    drv_shell_print(shell, "Deleted %s\n", item->shown);
    return TRUE;
}

static gboolean run_rm(DrvShell *shell, GError **error)
{
    return drv_visit_operands(
        &(DrvVisitor){shell, remove_item, .takes_missing = TRUE,
                      .operands = drv_shell_has(shell, "f") ? DRV_OPERANDS_OPTIONAL : DRV_OPERANDS_GLOB},
        error);
}

static gboolean remove_empty(const DrvShell *shell, const DrvPathData *item, G_GNUC_UNUSED gpointer data,
                             GError **error)
{
    if (drv_path_data_expect_directory(item, error) &&
        drv_storage_is_empty(item->entry.storage, item->entry.path, error))
        return drv_storage_remove(item->entry.storage, item->entry.path, DRV_ENTRY_DIRECTORY, error);
    return !*error && (drv_shell_has(shell, "-ignore-fail-on-non-empty") ||
                       drv_fail(error, DRV_ERROR_EXISTS, "Directory is not empty"));
}

static gboolean run_rmdir(DrvShell *shell, GError **error)
{
    return drv_visit_operands(&(DrvVisitor){shell, .visit = remove_empty}, error);
}

const DrvVerb drv_removal_verbs[] = {
    {"rm", "[-f] [-r|-R] [-skipTrash] PATH...", 1, 0, run_rm, "-safely"},
    {"rmr", "[-f] [-skipTrash] PATH...", 1, 0, run_rm, "-safely"},
    {"rmdir", "[--ignore-fail-on-non-empty] PATH...", 1, 0, run_rmdir, NULL},
    {0},
};
