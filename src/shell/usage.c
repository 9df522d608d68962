/* -du, -df and -count. */
#include "shell/format.h"
#include "shell/path_data.h"
#include "storage/cluster.h"

#include <errno.h>
#include <sys/statvfs.h>

static gboolean add_counts(const DrvEntry *entry, gpointer data, G_GNUC_UNUSED GError **error)
{
    DrvContentCounts *self = data;

    ++*(entry->type == DRV_ENTRY_DIRECTORY ? &self->directories : &self->files);
    self->space = self->length += (gint64)entry->size;
    return TRUE;
}

gboolean drv_path_data_measure(const DrvPathData *item, gboolean is_live_only, DrvUsage *usage, GError **error)
{
    const DrvEntry *entry = &item->entry;

    *usage = (DrvUsage){.name_quota = DRV_NO_QUOTA, .space_quota = DRV_NO_QUOTA, .has_types = TRUE};
    for (int kind = DRV_QUOTA_DISK; kind < DRV_QUOTA_KINDS; kind++)
        usage->by_type[kind].quota = DRV_NO_QUOTA;
    if (!drv_path_data_can(item, DRV_CAP_CLUSTER))
        return add_counts(entry, &usage->all, error) &&
               (!drv_path_data_is_directory(item) ||
                drv_storage_walk(entry->storage, entry->path, add_counts, &usage->all, error));
    if (!drv_cluster_usage(entry->storage, entry->path, usage, error))
        return FALSE;
    const DrvContentCounts all = usage->all, old = usage->in_snapshots;
    if (is_live_only)
        usage->all = (DrvContentCounts){all.length - old.length, all.files - old.files,
                                        all.directories - old.directories, all.space - old.space};
    return TRUE;
}

static DrvShortText size_of(const DrvShell *shell, gint64 size)
{
    return drv_show_size(size, drv_shell_has(shell, "h"));
}

static gboolean add_usage(const DrvShell *shell, const DrvPathData *item, gpointer columns, GError **error)
{
    DrvUsage usage;

    return drv_path_data_measure(item, drv_shell_has(shell, "x"), &usage, error) &&
           drv_columns_add(columns,
                           (const char *[]){size_of(shell, usage.all.length).text, size_of(shell, usage.all.space).text,
                                            item->shown},
                           error);
}

static gboolean add_usage_within(const DrvShell *shell, const DrvPathData *item, gpointer columns, GError **error)
{
    if (!drv_path_data_is_directory(item) || drv_shell_has(shell, "s") || g_str_equal(shell->verb->name, "dus"))
        return add_usage(shell, item, columns, error);
    return drv_visit_children(&(DrvVisitor){shell, add_usage, .data = columns}, item, DRV_AS_LISTED, error);
}

/* A header without rows is not printed. */
static gboolean tabulate(DrvVisitor visitor, const char *layout, const char *const *header, GError **error)
{
    g_autoptr(DrvColumns) columns = drv_columns_new(layout, "  ");

    visitor.data = columns;
    if ((header && !drv_columns_add(columns, header, error)) || !drv_visit_operands(&visitor, error))
        return FALSE;
    return drv_columns_rows(columns) == (header != NULL) || drv_columns_print(columns, visitor.shell, error);
}

static gboolean run_du(DrvShell *shell, GError **error)
{
    static const char *const header[] = {"SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"};

    return tabulate((DrvVisitor){shell, .visit = add_usage_within}, "lll", drv_shell_has(shell, "v") ? header : NULL,
                    error);
}

static gboolean find_capacity(const DrvPathData *item, DrvCapacity *capacity, GError **error)
{
    struct statvfs disk;

    *capacity = (DrvCapacity){G_MAXINT64, 0, G_MAXINT64};
    if (drv_path_data_can(item, DRV_CAP_CLUSTER))
        return drv_cluster_capacity(item->entry.storage, item->entry.path, capacity, error);
    if (*item->entry.storage->url)
        return TRUE;
    if (statvfs(item->entry.path, &disk) != 0)
        return drv_fail_errno(error, errno, NULL);
    *capacity = (DrvCapacity){disk.f_blocks * disk.f_frsize, (disk.f_blocks - disk.f_bfree) * disk.f_frsize,
                              disk.f_bfree * disk.f_frsize};
    return TRUE;
}

static gboolean add_capacity(const DrvShell *shell, const DrvPathData *item, gpointer columns, GError **error)
{
    const char *url = item->entry.storage->url;
    DrvCapacity found;

    if (!find_capacity(item, &found, error))
        return FALSE;
    g_autofree char *share = g_strdup_printf("%.0f%%", (double)found.used * 100 / (double)MAX(found.size, 1));
    return drv_columns_add(columns,
                           (const char *[]){*url ? url : "file:///", size_of(shell, (gint64)found.size).text,
                                            size_of(shell, (gint64)found.used).text,
                                            size_of(shell, (gint64)found.available).text, share},
                           error);
}

static gboolean run_df(DrvShell *shell, GError **error)
{
    static const char *const header[] = {"Filesystem", "Size", "Used", "Available", "Use%"};
    static char *root[] = {"/", NULL};

    shell->operands = *shell->operands ? shell->operands : root;
    return tabulate((DrvVisitor){shell, .visit = add_capacity}, "lrrrr", header, error);
}

static gboolean shows_quotas(const DrvShell *shell)
{
    return drv_shell_has(shell, "q") || drv_shell_has(shell, "u");
}

static gboolean shows_types(const DrvShell *shell)
{
    return shows_quotas(shell) && drv_shell_has(shell, "t");
}

static GArray *parse_types(const DrvShell *shell, GError **error)
{
    const char *text = shows_types(shell) ? drv_shell_value(shell, "t") : NULL;
    gboolean is_all = text && (!*text || g_ascii_strcasecmp(text, "all") == 0);
    g_auto(GStrv) names = g_strsplit(is_all ? "SSD,DISK,ARCHIVE,PROVIDED,NVDIMM" : text ?: "", ",", -1);
    g_autoptr(GArray) types = g_array_new(FALSE, FALSE, sizeof(DrvQuotaKind));

    for (char **name = names; *name; name++) {
        DrvQuotaKind kind = DRV_QUOTA_DISK;
        if (!drv_parse_storage_type(*name, &kind, error))
            return NULL;
        g_array_append_val(types, kind);
    }
    return g_steal_pointer(&types);
}

/* Without `usage`, their header. */
static void print_types(const DrvShell *shell, const GArray *types, const DrvUsage *usage)
{
    for (guint i = 0; i < types->len; i++) {
        DrvQuotaKind kind = g_array_index(types, DrvQuotaKind, i);
        g_autofree char *remainder = g_strconcat("REM_", drv_quota_name(kind), "_QUOTA", NULL);
        if (!usage)
            drv_shell_print(shell, "%14s %18s ", remainder + strlen("REM_"), remainder);
        else if (usage->by_type[kind].quota < 0)
            drv_shell_print(shell, "%14s %18s ", "none", "inf");
        else
            drv_shell_print(shell, "%14s %18s ", size_of(shell, usage->by_type[kind].quota).text,
                            size_of(shell, usage->by_type[kind].quota - usage->by_type[kind].used).text);
    }
}

static void print_counts(const DrvShell *shell, const char *const cells[13])
{
    if (shows_quotas(shell) && !shows_types(shell))
        drv_shell_print(shell, "%12s %15s %15s %15s ", cells[0], cells[1], cells[2], cells[3]);
    if (!drv_shell_has(shell, "u") && !shows_types(shell))
        drv_shell_print(shell, "%12s %12s %18s ", cells[4], cells[5], cells[6]);
    if (drv_shell_has(shell, "e"))
        drv_shell_print(shell, "%20s ", cells[7]);
    if (drv_shell_has(shell, "s"))
        drv_shell_print(shell, "%18s %24s %24s %28s ", cells[8], cells[9], cells[10], cells[11]);
    drv_shell_print(shell, "%s\n", cells[12]);
}

static gboolean count_item(const DrvShell *shell, const DrvPathData *item, gpointer types, GError **error)
{
    DrvUsage usage;

    if (!drv_path_data_measure(item, drv_shell_has(shell, "x") && !shows_quotas(shell), &usage, error))
        return FALSE;
    if (shows_types(shell) && !usage.has_types)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "-t is not supported on this store");
    const DrvContentCounts all = usage.all, old = usage.in_snapshots;
    gboolean limits_names = usage.name_quota > 0, limits_space = usage.space_quota >= 0;
    g_autofree char *policy =
        g_strconcat(g_str_equal(usage.erasure_policy, "Replicated") ? "" : "EC:", usage.erasure_policy, NULL);
    print_types(shell, types, &usage);
    print_counts(shell, (const char *[]){
                            limits_names ? size_of(shell, usage.name_quota).text : "none",
                            limits_names ? size_of(shell, usage.name_quota - all.files - all.directories).text : "inf",
                            limits_space ? size_of(shell, usage.space_quota).text : "none",
                            limits_space ? size_of(shell, usage.space_quota - all.space).text : "inf",
                            size_of(shell, all.directories).text, size_of(shell, all.files).text,
                            size_of(shell, all.length).text, policy, size_of(shell, old.length).text,
                            size_of(shell, old.files).text, size_of(shell, old.directories).text,
                            size_of(shell, old.space).text, item->shown});
    return TRUE;
}

static gboolean run_count(DrvShell *shell, GError **error)
{
    g_autoptr(GArray) types = parse_types(shell, error);

    if (!types)
        return FALSE;
    if (drv_shell_has(shell, "x") && shows_quotas(shell))
        drv_shell_print(shell, "q or u option is given, the -x option is ignored.\n");
    if (drv_shell_has(shell, "v")) {
        print_types(shell, types, NULL);
        print_counts(shell,
                     (const char *[]){"QUOTA", "REM_QUOTA", "SPACE_QUOTA", "REM_SPACE_QUOTA", "DIR_COUNT", "FILE_COUNT",
                                      "CONTENT_SIZE", "ERASURECODING_POLICY", "SNAPSHOT_LENGTH", "SNAPSHOT_FILE_COUNT",
                                      "SNAPSHOT_DIR_COUNT", "SNAPSHOT_SPACE_CONSUMED", "PATHNAME"});
    }
    return drv_visit_operands(&(DrvVisitor){shell, count_item, .data = types}, error);
}

const DrvVerb drv_usage_verbs[] = {
    {"du", "[-s] [-h] [-v] [-x] [PATH]...", 0, 0, run_du, NULL,
     "Print the size of each entry, and the space that its replicas take"},
    {"dus", "[-h] [-v] [-x] [PATH]...", 0, 0, run_du, NULL, "Print the total size of each path, as -du -s does"},
    {"df", "[-h] [PATH]...", 0, 0, run_df, NULL, "Print the capacity and the free space of a file system"},
    {"count", "[-q] [-u] [-h] [-v] [-x] [-e] [-s] [-t TYPES] PATH...", 1, 0, run_count, NULL,
     "Count directories, files and bytes, or show quotas"},
    {0},
};
