/* -rm, with the trash, -rmdir and -expunge. */
#include "base/context.h"
#include "base/path.h"
#include "hadoop/rpc.h"
#include "shell/copy_move.h"
#include "storage/cluster.h"

#include <poll.h>
#include <time.h>
#include <unistd.h>

#define CHECKPOINT "%y%m%d%H%M%S"

static double trash_minutes(const DrvShell *shell)
{
    return g_ascii_strtod(drv_conf_get(drv_stores_conf(shell->stores), "fs.trash.interval") ?: "0", NULL);
}

/* `*is_on` says that the cluster itself turns the trash on. */
static char *trash_root(const DrvPathData *item, gboolean *is_on, GError **error)
{
    DrvStorage *storage = item->entry.storage;

    if (drv_path_data_can(item, DRV_CAP_CLUSTER))
        return drv_cluster_trash_root(storage, &item->entry, is_on, error);
    return *storage->url ? g_build_path("/", "/user", drv_hadoop_user(), ".Trash", NULL)
                         : g_build_path("/", g_get_home_dir(), ".Trash", NULL);
}

/* NULL without an error if the trash is off. */
static char *find_trash(const DrvShell *shell, const DrvPathData *item, GError **error)
{
    gboolean is_on = FALSE;
    g_autofree char *root = drv_shell_has(shell, "skipTrash") ? NULL : trash_root(item, &is_on, error);

    return is_on || trash_minutes(shell) > 0 ? g_steal_pointer(&root) : NULL;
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

/* A byte at a time, since the next line may be the answer to another question. */
static char *read_answer(GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);

    for (char byte = 0; byte != '\n' && drv_proceed(error);) {
        if (poll(&(struct pollfd){STDIN_FILENO, .events = POLLIN}, 1, DRV_WAIT_SLICE / DRV_MS) <= 0)
            continue;
        gboolean is_read = read(STDIN_FILENO, &byte, 1) == 1;
        if (!is_read && line->len == 0)
            return drv_fail_null(error, DRV_ERROR_FAILED, "it was not deleted, since standard input has no answer");
        if (!is_read)
            byte = '\n';
        if (line->len < 80)
            g_string_append_c(line, byte);
    }
    return *error ? NULL : g_strstrip(g_ascii_strdown(line->str, -1));
}

/* For -safely. FALSE without an error: the user says no. */
static gboolean confirm(const DrvShell *shell, const DrvPathData *item, GError **error)
{
    DrvConf *conf = drv_stores_conf(shell->stores);
    guint64 limit = drv_conf_get_size(conf, "hadoop.shell.safely.delete.limit.num.files", 100);
    DrvUsage usage = {0};

    if (!drv_conf_check(conf, error) || (limit > 0 && !drv_path_data_measure(item, FALSE, &usage, error)))
        return FALSE;
    while ((guint64)usage.all.files > limit) {
        drv_warn("Proceed deleting %" G_GINT64_FORMAT " files? (Y or N)", usage.all.files);
        g_autofree char *answer = read_answer(error);
        if (!answer)
            return FALSE;
        if (g_str_equal(answer, "y") || g_str_equal(answer, "yes"))
            return TRUE;
        if (g_str_equal(answer, "n") || g_str_equal(answer, "no")) {
            drv_warn("Delete aborted at user request.");
            return FALSE;
        }
    }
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
    if (*error || (drv_shell_has(shell, "safely") && !confirm(shell, item, error)))
        return !*error;
    if (!drv_storage_remove_tree(item->entry.storage, item->entry.path, error))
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

/* Its name is a local time, perhaps without the seconds or with "-N" after it. */
static gboolean remove_if_expired(const DrvEntry *checkpoint, gpointer data, GError **error)
{
    const DrvShell *shell = data;
    struct tm parts = {.tm_isdst = -1};
    gsize digits = strspn(checkpoint->name, "0123456789");

    if ((digits != 10 && digits != 12) ||
        !strptime(checkpoint->name, digits == 12 ? CHECKPOINT : "%y%m%d%H%M", &parts)) {
        if (!g_str_equal(checkpoint->name, "Current"))
            drv_warn("%s is no checkpoint of the trash, and stays", checkpoint->path);
        return TRUE;
    }
    double age = (double)g_get_real_time() / DRV_SECOND - (double)mktime(&parts);
    if (!drv_shell_has(shell, "immediate") && age <= MAX(trash_minutes(shell), 0) * 60)
        return TRUE;
    return drv_storage_remove_tree(checkpoint->storage, checkpoint->path, error);
}

static gboolean make_checkpoint(const DrvShell *shell, const DrvPathData *trash, const DrvPathData *current,
                                GError **error)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp = g_date_time_format(now, CHECKPOINT);
    g_autoptr(DrvPathData) checkpoint = drv_path_data_find_child(trash, stamp, error);
    DrvCopySpec spec;

    for (guint attempt = 1; checkpoint && checkpoint->exists; attempt++) {
        g_autofree char *name = g_strdup_printf("%s-%u", stamp, attempt);
        g_free(checkpoint);
        checkpoint = drv_path_data_find_child(trash, name, error);
    }
    return checkpoint && drv_shell_copy_spec(shell, &spec, error) &&
           drv_shell_move(shell, spec, current, drv_path_data_location(checkpoint), error);
}

static gboolean run_expunge(DrvShell *shell, GError **error)
{
    g_autoptr(DrvPathData) root =
        drv_path_data_find(shell, drv_shell_value(shell, "fs") ?: "/", DRV_BARE_IS_DEFAULT_FS, error);
    g_autofree char *path = root ? trash_root(root, &(gboolean){FALSE}, error) : NULL;

    if (!path)
        return FALSE;
    DrvStorage *storage = root->entry.storage;
    const DrvPathData trash = {{.path = path, .storage = storage}, TRUE, path};
    g_autoptr(DrvEntry) found = drv_storage_find(storage, path, error);
    if (!found)
        return !*error;
    g_autoptr(DrvPathData) current = drv_path_data_find_child(&trash, "Current", error);
    if (!current || !drv_storage_list_in_order(storage, path, remove_if_expired, shell, error))
        return FALSE;
    if (!current->exists)
        return TRUE;
    return drv_shell_has(shell, "immediate") ? drv_storage_remove_tree(storage, current->entry.path, error)
                                             : make_checkpoint(shell, &trash, current, error);
}

const DrvVerb drv_removal_verbs[] = {
    {"expunge", "[-immediate] [-fs URL]", 0, DRV_NO_OPERANDS, run_expunge, NULL,
     "Remove the trash's old checkpoints, and make a new one"},
    {"rm", "[-f] [-r|-R] [-skipTrash] [-safely] PATH...", 1, 0, run_rm, NULL,
     "Remove files, or move them to the trash if that is on"},
    {"rmr", "[-f] [-skipTrash] [-safely] PATH...", 1, 0, run_rm, NULL, "Remove recursively, as -rm -r does"},
    {"rmdir", "[--ignore-fail-on-non-empty] PATH...", 1, 0, run_rmdir, NULL, "Remove empty directories"},
    {0},
};
