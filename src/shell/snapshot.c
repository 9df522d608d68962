/* The verbs and commands about snapshots. */
#include "shell/format.h"
#include "shell/path_data.h"
#include "storage/cluster.h"

static gboolean change_snapshot(DrvShell *shell, GError **error)
{
    g_autoptr(DrvPathData) item = drv_path_data_match(shell, *shell->operands, error);
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp = g_date_time_format(now, "s%Y%m%d-%H%M%S.%f");

    if (!item || !drv_path_data_expect_directory(item, error))
        return item && drv_shell_fail(shell, item->shown, error);
    DrvStorage *storage = item->entry.storage;
    const char *path = item->entry.path, *name = shell->operands[1] ?: stamp;
    stamp[strlen(stamp) - 3] = 0;
    if (*shell->verb->name == 'c' && drv_storage_snapshot(storage, DRV_SNAPSHOT_CREATE, path, name, error))
        drv_shell_print(shell, "Created snapshot %s/.snapshot/%s\n", path[1] ? path : "", name);
    else if (*shell->verb->name == 'd' && drv_storage_snapshot(storage, DRV_SNAPSHOT_DELETE, path, name, error))
        drv_shell_print(shell, "Deleted snapshot %s under %s%s\n", name, storage->url, path);
    else if (*shell->verb->name == 'r' && drv_cluster_rename_snapshot(storage, path, name, shell->operands[2], error))
        drv_shell_print(shell, "Renamed snapshot %s to %s under %s%s\n", name, shell->operands[2], storage->url, path);
    return !*error || drv_shell_fail(shell, item->shown, error);
}

const DrvVerb drv_snapshot_verbs[] = {
    {"createSnapshot", "DIRECTORY [NAME]", 1, 2, change_snapshot, NULL, "Take a snapshot of a directory"},
    {"deleteSnapshot", "DIRECTORY NAME", 2, 2, change_snapshot, NULL, "Remove a snapshot"},
    {"renameSnapshot", "DIRECTORY OLD NEW", 3, 3, change_snapshot, NULL, "Rename a snapshot"},
    {0},
};

static gboolean run_allow(DrvShell *shell, GError **error)
{
    gboolean allows = g_str_equal(shell->verb->name, "allowSnapshot");
    g_autofree char *path = NULL;
    DrvStorage *storage = drv_stores_open(shell->stores, *shell->operands, DRV_BARE_IS_DEFAULT_FS, &path, error);

    if (!storage ||
        !drv_storage_snapshot(storage, allows ? DRV_SNAPSHOT_ALLOW : DRV_SNAPSHOT_DISALLOW, path, NULL, error))
        return drv_prefix(error, "`%s': ", *shell->operands);
    drv_shell_print(shell, "%s snapshot on %s succeeded\n", allows ? "Allowing" : "Disallowing", *shell->operands);
    return TRUE;
}

const DrvVerb drv_allow_verbs[] = {
    {"allowSnapshot", "DIRECTORY", 1, 1, run_allow, NULL, "Allow snapshots of a directory"},
    {"disallowSnapshot", "DIRECTORY", 1, 1, run_allow, NULL, "Disallow snapshots of a directory that has none"},
    {0},
};

typedef struct {
    const DrvShell *shell;
    char *header; /* until it is printed, which waits for the first sign of success */
} Report;

static void print_header(Report *self)
{
    drv_shell_print(self->shell, "%s", self->header);
    *self->header = 0;
}

static gboolean print_change(const DrvChange *change, gpointer data, G_GNUC_UNUSED GError **error)
{
    print_header(data);
    drv_shell_print(((Report *)data)->shell, "%c\t.%s%s%s%s\n", change->label, *change->path ? "/" : "", change->path,
                    change->target ? " -> ./" : "", change->target ?: "");
    return TRUE;
}

static const char *snapshot_name(const char *text)
{
    const char *rest = text + (*text == '/');

    return g_str_equal(text, ".") ? "" : g_str_has_prefix(rest, ".snapshot/") ? rest + strlen(".snapshot/") : text;
}

static gboolean run_diff(DrvShell *shell, GError **error)
{
    const char *from = snapshot_name(shell->operands[1]), *to = snapshot_name(shell->operands[2]);
    g_autofree char *path = NULL;
    DrvStorage *storage = drv_stores_open(shell->stores, *shell->operands, DRV_BARE_IS_DEFAULT_FS, &path, error);

    if (!storage)
        return FALSE;
    g_autofree char *header = g_strdup_printf("Difference between %s%s and %s%s under directory %s:\n",
                                              *from ? "snapshot " : "current directory", from,
                                              *to ? "snapshot " : "current directory", to, path);
    Report self = {shell, header};
    if (!drv_cluster_diff(storage, path, from, to, print_change, &self, error))
        return FALSE;
    print_header(&self);
    drv_shell_print(shell, "\n");
    return TRUE;
}

const DrvVerb drv_snapshot_diff_verb = {
    "snapshotDiff", "DIRECTORY FROM TO", 3, 3, run_diff, NULL, "List the changes between two snapshots"};

static gboolean add_snapshottable(const DrvEntry *directory, guint snapshots, guint quota, gpointer columns,
                                  GError **error)
{
    g_autofree char *mode = g_strconcat("d", drv_show_mode(directory->mode).text, NULL);

    return drv_columns_add(columns,
                           (const char *[]){mode, "0", directory->owner, directory->group, "0",
                                            drv_show_time(directory->mtime, FALSE).text,
                                            drv_show_size(snapshots, FALSE).text, drv_show_size(quota, FALSE).text,
                                            directory->path},
                           error);
}

static gboolean run_list(DrvShell *shell, GError **error)
{
    g_autoptr(DrvColumns) columns = drv_columns_new("lrllrlrrl", " ");
    DrvStorage *storage = drv_shell_open_default(shell, error);

    if (!storage || !drv_cluster_list_snapshottable(storage, add_snapshottable, columns, error))
        return FALSE;
    if (drv_columns_rows(columns) == 0)
        drv_shell_print(shell, "\n");
    return drv_columns_print(columns, shell, error);
}

const DrvVerb drv_snapshottable_verb = {
    "lsSnapshottableDir", "", 0, DRV_NO_OPERANDS, run_list, NULL, "List the directories that can have snapshots"};
