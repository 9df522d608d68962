#include "shell/copy_move.h"

#include "base/failpoint.h"
#include "base/path.h"
#include "base/units.h"
#include "copy/commit/layout.h"
#include "copy/engine.h"
#include "state/names.h"
#include "storage/stale_prefix.h"

#define WORKERS "256"
#define MEMORY (128 * DRV_MIB)

static gboolean parse_kept(const char *letters, DrvKeep *keep, GError **error)
{
    static const char known[] = "topax";
    static const DrvKeep kinds[] = {DRV_KEEP_TIMES, DRV_KEEP_OWNER | DRV_KEEP_GROUP, DRV_KEEP_MODE,
                                    DRV_KEEP_ACL | DRV_KEEP_MODE, DRV_KEEP_XATTRS};

    for (const char *at = *letters ? letters : "top"; *at; at++) {
        const char *found = strchr(known, g_ascii_tolower(*at));
        if (!found)
            return drv_fail(error, DRV_ERROR_USAGE, "-p%s has a letter other than %s", letters, known);
        *keep |= kinds[found - known];
    }
    return TRUE;
}

gboolean drv_shell_copy_spec(const DrvShell *shell, DrvCopySpec *spec, GError **error)
{
    const char *threads = drv_shell_value(shell, "t") ?: WORKERS;

    *spec = (DrvCopySpec){
        .existing = {DRV_EQUAL_NEVER, drv_shell_has(shell, "f") ? DRV_EXISTING_REPLACE : DRV_EXISTING_REFUSE},
        .attributes.keeps_root = TRUE,
        .limits.memory = MEMORY};
    if (!g_ascii_string_to_unsigned(threads, 10, 1, G_MAXINT32, &spec->limits.workers, NULL))
        return drv_fail(error, DRV_ERROR_USAGE, "-t %s is no number of threads", threads);
    return !drv_shell_has(shell, "p") || parse_kept(drv_shell_value(shell, "p"), &spec->attributes.keep, error);
}

static gboolean run_engine(const DrvShell *shell, DrvCopySpec spec, const DrvPathData *source, DrvLocation target,
                           GError **error)
{
    spec.source = drv_path_data_location(source);
    spec.destination = target;
    if (drv_copy_run(&spec, shell->report, error))
        return TRUE;
    if (drv_error_is(*error, DRV_ERROR_USAGE))
        drv_error_recode(error, DRV_ERROR_FAILED);
    return FALSE;
}

gboolean drv_shell_copy(const DrvShell *shell, DrvCopySpec spec, const DrvPathData *source, DrvLocation target,
                        GError **error)
{
    guint64 errors = shell->report->errors;

    if (!run_engine(shell, spec, source, target, error))
        return FALSE;
    return !spec.layout.is_recorded || shell->report->errors > errors || drv_layout_remove(target, error);
}

/* drover's state goes too, where the engine has taken the attributes in it along. */
static gboolean remove_directories(const DrvEntry *entry, gpointer removes_state, GError **error)
{
    if (entry->type != DRV_ENTRY_DIRECTORY)
        return drv_fail(error, DRV_ERROR_FAILED, "%s was not moved", entry->path);
    if (drv_is_reserved(entry) && *(gboolean *)removes_state)
        return drv_storage_remove_tree(entry->storage, entry->path, error);
    if (!drv_storage_list(entry->storage, entry->path, DRV_LIST_LINKS, remove_directories, removes_state, error))
        return drv_storage_forgive_stale_prefix(entry->storage, entry->path, error);
    return drv_storage_remove(entry->storage, entry->path, DRV_ENTRY_DIRECTORY, error);
}

static gboolean remove_emptied(const DrvEntry *root, DrvLocation target, GError **error)
{
    g_autoptr(DrvEntry) left = drv_storage_find(root->storage, root->path, error);
    gboolean removes_state = !drv_storage_can(target.storage, target.path, DRV_CAP_CLUSTER);

    return left ? remove_directories(left, &removes_state, error) : !*error;
}

static char *state_beside(const char *path)
{
    g_autofree char *name = drv_state_beside(drv_path_name(path));

    return drv_path_sibling(path, name);
}

/* On a disk, the attributes that --preserve recorded lie beside the path. */
static gboolean rename_with_state(const DrvEntry *root, const char *target, GError **error)
{
    DrvStorage *storage = root->storage;
    g_autofree char *old = state_beside(root->path), *new = state_beside(target);
    g_autoptr(DrvEntry) state =
        drv_storage_can(storage, old, DRV_CAP_CLUSTER) ? NULL : drv_storage_stat(storage, old, NULL);

    if (!drv_storage_move(storage, root->path, target, error))
        return FALSE;
    return !state || drv_storage_move(storage, old, new, error) || drv_prefix(error, "it was moved, but not %s: ", old);
}

static gboolean is_link_to_directory(const DrvPathData *item)
{
    g_autofree char *parent = drv_path_parent(item->entry.path);

    return drv_path_data_is_directory(item) &&
           !drv_storage_expect_inside(item->entry.storage, parent, item->entry.name, NULL);
}

/* As in Hadoop, what a link leads to is copied, and the link alone is removed. */
gboolean drv_shell_move(const DrvShell *shell, DrvCopySpec spec, const DrvPathData *source, DrvLocation target,
                        GError **error)
{
    const DrvEntry *root = &source->entry;
    guint64 errors = shell->report->errors;
    gboolean is_plain = spec.existing.policy == DRV_EXISTING_REFUSE && spec.existing.equality == DRV_EQUAL_NEVER &&
                        !spec.attributes.keep;

    if (is_plain && root->storage == target.storage && drv_path_data_can(source, DRV_CAP_RENAME))
        return rename_with_state(root, target.path, error);
    gboolean is_link = is_link_to_directory(source);
    spec.write.durable = TRUE;
    spec.mode = is_link ? DRV_MODE_COPY : DRV_MODE_MOVE;
    if (!run_engine(shell, spec, source, target, error))
        return FALSE;
    if (shell->report->errors > errors)
        return TRUE;
    if (!(is_link ? drv_storage_remove(root->storage, root->path, DRV_ENTRY_FILE, error)
                  : remove_emptied(root, target, error)))
        return FALSE;
    return !spec.layout.is_recorded || (drv_failpoint("moved", error) && drv_layout_remove(target, error));
}

gboolean drv_shell_move_is_unfinished(const DrvPathData *source, const DrvPathData *target, GError **error)
{
    if (!drv_path_data_is_directory(target) || (source->exists && !drv_path_data_is_directory(source)))
        return FALSE;
    return drv_layout_is_unfinished(drv_path_data_location(source), drv_path_data_location(target), error);
}
