#include "shell/carry.h"

#include "base/units.h"
#include "copy/engine.h"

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

gboolean drv_carry_spec(const DrvShell *shell, DrvCopySpec *spec, GError **error)
{
    const char *threads = drv_shell_value(shell, "t") ?: WORKERS;

    *spec = (DrvCopySpec){.equality = DRV_EQUAL_NEVER,
                          .refuses_existing = !drv_shell_has(shell, "f"),
                          .keeps_root = TRUE,
                          .memory = MEMORY};
    if (!g_ascii_string_to_unsigned(threads, 10, 1, G_MAXINT32, &spec->workers, NULL))
        return drv_fail(error, DRV_ERROR_USAGE, "-t %s is no number of threads", threads);
    return !drv_shell_has(shell, "p") || parse_kept(drv_shell_value(shell, "p"), &spec->keep, error);
}

gboolean drv_carry_copy(const DrvShell *shell, DrvCopySpec spec, const DrvItem *source, DrvLocation target,
                        GError **error)
{
    spec.source = (DrvLocation){source->entry.storage, (char *)source->entry.path};
    spec.destination = target;
    if (drv_copy_run(&spec, shell->report, error))
        return TRUE;
    if (drv_error_is(*error, DRV_ERROR_USAGE))
        drv_error_recode(error, DRV_ERROR_FAILED);
    return FALSE;
}

typedef struct {
    const DrvShell *shell;
    const DrvEntry *root;
} Move;

static void remove_copied(const DrvOutcome *outcome, gpointer data)
{
    const Move *self = data;
    const DrvEntry *source = outcome->source;
    g_autoptr(GError) error = NULL;

    if (outcome->fate != DRV_COPIED)
        return;
    g_autoptr(DrvEntry) now = drv_storage_expect_inside(source->storage, self->root->path, outcome->path, &error)
                                  ? drv_storage_stat(source->storage, source->path, &error)
                                  : NULL;
    if (now && (outcome->was_open || !drv_entry_is_same(source, now)))
        drv_error_set(&error, DRV_ERROR_CHANGED, "it changed while it was copied, so it stays");
    if (error || !drv_storage_remove(source->storage, source->path, DRV_ENTRY_FILE, &error)) {
        g_prefix_error(&error, "cannot remove %s%s: ", source->storage->url, source->path);
        drv_report_error(self->shell->report, NULL, error);
    }
}

static gboolean remove_directories(const DrvEntry *entry, gpointer data, GError **error)
{
    if (entry->type != DRV_ENTRY_DIRECTORY)
        return drv_fail(error, DRV_ERROR_FAILED, "%s was not moved", entry->path);
    return drv_storage_list(entry->storage, entry->path, DRV_LIST_LINKS, remove_directories, data, error) &&
           drv_storage_remove(entry->storage, entry->path, DRV_ENTRY_DIRECTORY, error);
}

gboolean drv_carry_move(const DrvShell *shell, DrvCopySpec spec, const DrvItem *source, DrvLocation target,
                        GError **error)
{
    const DrvEntry *root = &source->entry;
    guint64 errors = shell->report->errors;

    if (root->storage == target.storage && drv_item_can(source, DRV_CAP_RENAME) && spec.refuses_existing && !spec.keep)
        return drv_storage_move(root->storage, root->path, target.path, error);
    spec.durable = TRUE;
    spec.hooks = (DrvCopyHooks){.on_file = remove_copied, .data = &(Move){shell, root}};
    if (!drv_carry_copy(shell, spec, source, target, error))
        return FALSE;
    g_autoptr(DrvEntry) left =
        shell->report->errors == errors ? drv_storage_find(root->storage, root->path, error) : NULL;
    return left ? remove_directories(left, NULL, error) : !*error;
}
