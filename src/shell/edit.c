/* -mkdir, -touch, -touchz, -truncate, -setrep and -concat. */
#include "base/context.h"
#include "base/path.h"
#include "shell/path_data.h"
#include "storage/cluster.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

static gboolean make_directory(const DrvShell *shell, const DrvPathData *item, G_GNUC_UNUSED gpointer data,
                               GError **error)
{
    DrvPathData plain = *item;

    if (item->exists)
        return drv_path_data_expect_directory(item, error) &&
               (drv_shell_has(shell, "p") || drv_path_data_fail_existing(error));
    plain.shown = item->entry.path; /* a slash at its end means nothing here */
    if (drv_shell_has(shell, "p") || drv_path_data_expect_parent(&plain, error))
        return drv_storage_mkdir(item->entry.storage, item->entry.path, error);
    g_autofree char *parent = drv_path_parent(item->entry.path),
                    *url = drv_storage_qualify(item->entry.storage, parent);
    return drv_error_is(*error, DRV_ERROR_NOT_FOUND) && drv_stock_text(error, "`%s': No such file or directory", url);
}

static gboolean run_mkdir(DrvShell *shell, GError **error)
{
    return drv_visit_operands(&(DrvVisitor){shell, make_directory, .takes_missing = TRUE}, error);
}

static gboolean make_empty(G_GNUC_UNUSED const DrvShell *shell, const DrvPathData *item, G_GNUC_UNUSED gpointer data,
                           GError **error)
{
    if (item->exists ? !drv_path_data_expect_file(item, error) : !drv_path_data_expect_parent(item, error))
        return FALSE;
    /* A file that is being written is listed as empty. */
    g_autoptr(DrvReader) reader = item->exists ? drv_storage_open(item->entry.storage, &item->entry, error) : NULL;
    if (reader && (reader->entry->size > 0 || reader->being_written))
        return drv_fail(error, DRV_ERROR_FAILED, "Not a zero-length file");
    return !*error && drv_path_data_create(item, error);
}

static gboolean run_touchz(DrvShell *shell, GError **error)
{
    return drv_visit_operands(&(DrvVisitor){shell, make_empty, .takes_missing = TRUE}, error);
}

static gboolean touch(const DrvShell *shell, const DrvPathData *item, gpointer times, GError **error)
{
    if (!item->exists) {
        if (!drv_path_data_expect_parent(item, error) ||
            (!drv_shell_has(shell, "c") && !drv_path_data_create(item, error)))
            return FALSE;
        if (drv_shell_has(shell, "c") || !drv_shell_has(shell, "t"))
            return TRUE;
    }
    return drv_storage_set_attributes(item->entry.storage, item->entry.path, times, error);
}

static gboolean run_touch(DrvShell *shell, GError **error)
{
    const char *stamp = drv_shell_value(shell, "t");
    struct tm parts = {.tm_isdst = -1};
    const char *rest = stamp ? strptime(stamp, "%Y%m%d:%H%M%S", &parts) : "";
    gboolean modifies = drv_shell_has(shell, "m"), accesses = drv_shell_has(shell, "a");

    if (!rest || *rest || parts.tm_year > 360)
        return drv_fail(error, DRV_ERROR_USAGE, "-t %s is not of the form yyyyMMdd:HHmmss", stamp);
    gint64 time = stamp ? mktime(&parts) * DRV_NS_PER_SECOND : g_get_real_time() * 1000;
    DrvAttributes times = {
        .has_mtime = modifies || !accesses, .has_atime = accesses || !modifies, .mtime = time, .atime = time};
    return drv_visit_operands(&(DrvVisitor){shell, touch, &times, .takes_missing = TRUE}, error);
}

/* Files that the cluster is still working on, to be waited for once all have been asked for. */
typedef struct {
    const char *name; /* of the number */
    gint64 number;
    GPtrArray *unfinished;
    gboolean (*finish)(const DrvShell *shell, const DrvPathData *item, gint64 number, GError **error);
} Change;

static gboolean run_change(DrvVisitor visitor, Change change, gint64 least, gint64 most, GError **error)
{
    g_autoptr(GPtrArray) unfinished = g_ptr_array_new_with_free_func(g_free);
    const char *number = visitor.shell->operands[-1];

    if (!g_ascii_string_to_signed(number, 10, -most, most, &change.number, NULL)) {
        g_autoptr(GError) illegal = NULL;
        drv_error_set(&illegal, DRV_ERROR_FAILED, "Illegal %s, a %s integer expected", change.name,
                      least ? "positive" : "non-negative");
        drv_report_error(visitor.shell->report, NULL, illegal);
        return drv_fail(error, DRV_ERROR_USAGE, "For input string: \"%s\"", number);
    }
    if (change.number < least)
        return drv_fail(error, DRV_ERROR_USAGE, "%s must be >= %" G_GINT64_FORMAT, change.name, least);
    change.unfinished = unfinished;
    visitor.data = &change;
    gboolean ok = drv_visit_operands(&visitor, error);
    for (guint i = 0; ok && i < unfinished->len; i++)
        ok = change.finish(visitor.shell, unfinished->pdata[i], change.number, error);
    return ok;
}

static void say_truncated(const DrvShell *shell, const DrvPathData *item, gint64 size)
{
    drv_shell_print(shell, "Truncated %s to length: %" G_GINT64_FORMAT "\n", item->shown, size);
}

static gboolean await_size(const DrvShell *shell, const DrvPathData *item, gint64 size, GError **error)
{
    drv_shell_print(shell, "Waiting for %s ...\n", item->shown);
    for (gboolean is_done = FALSE; !is_done;) {
        g_autoptr(DrvEntry) now =
            drv_sleep(DRV_WAIT_SLICE, error) ? drv_storage_stat(item->entry.storage, item->entry.path, error) : NULL;
        if (!now)
            return FALSE;
        is_done = now->size == (guint64)size;
    }
    say_truncated(shell, item, size);
    return TRUE;
}

static gboolean truncate_file(const DrvShell *shell, const DrvPathData *item, gpointer data, GError **error)
{
    const Change *self = data;
    const DrvEntry *entry = &item->entry;
    gboolean is_done = TRUE;

    if (!drv_path_data_expect_file(item, error))
        return FALSE;
    if ((guint64)self->number > entry->size)
        return drv_fail(error, DRV_ERROR_USAGE,
                        "Cannot truncate to a larger file size. Current size: %" G_GUINT64_FORMAT
                        ", truncate size: %" G_GINT64_FORMAT ".",
                        entry->size, self->number);
    if (*entry->storage->url ? !drv_cluster_truncate(entry->storage, entry->path, self->number, &is_done, error)
                             : truncate(entry->path, self->number) != 0 && !drv_fail_errno(error, errno, NULL))
        return FALSE;
    if (is_done)
        say_truncated(shell, item, self->number);
    else if (drv_shell_has(shell, "w"))
        g_ptr_array_add(self->unfinished, drv_path_data_copy(item));
    else
        drv_shell_print(shell,
                        "Truncating %s to length: %" G_GINT64_FORMAT
                        ". Wait for block recovery to complete before further updating this file.\n",
                        item->shown, self->number);
    return TRUE;
}

static gboolean run_truncate(DrvShell *shell, GError **error)
{
    shell->operands++;
    return run_change((DrvVisitor){shell, .visit = truncate_file}, (Change){"length", .finish = await_size}, 0,
                      G_MAXINT64, error);
}

/* There is a dot for each ten seconds begun. */
static gboolean await_replicas(const DrvShell *shell, const DrvPathData *item, gint64 count, GError **error)
{
    gboolean has_warned = FALSE;

    drv_shell_print(shell, "Waiting for %s ...", item->shown);
    for (guint seconds = 0, fewest = 0, most = 0;; seconds++) {
        if (!drv_cluster_count_replicas(item->entry.storage, &item->entry, &fewest, &most, error))
            return FALSE;
        if (fewest >= count && most <= count)
            break;
        if (most > count && !has_warned)
            drv_shell_print(shell,
                            "\nWARNING: the waiting time may be long for DECREASING the number of replications.\n");
        has_warned |= most > count;
        drv_shell_print(shell, "%s", seconds % 10 ? "" : ".");
        if (!drv_sleep(DRV_SECOND, error))
            return FALSE;
    }
    drv_shell_print(shell, " done\n");
    return TRUE;
}

static gboolean replicate(const DrvShell *shell, const DrvPathData *item, gpointer data, GError **error)
{
    const Change *self = data;
    const DrvEntry *entry = &item->entry;

    if (drv_path_data_is_directory(item))
        return TRUE;
    if (!drv_path_data_can(item, DRV_CAP_CLUSTER))
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "only HDFS has replicas");
    if (entry->flags & DRV_IS_STRIPED) {
        drv_shell_print(shell, "Did not set replication for: %s, because it's an erasure coded file.\n", item->shown);
        return TRUE;
    }
    if (!drv_storage_set_attributes(entry->storage, entry->path, &(DrvAttributes){.replication = self->number}, error))
        return FALSE;
    drv_shell_print(shell, "Replication %" G_GINT64_FORMAT " set: %s\n", self->number, item->shown);
    if (drv_shell_has(shell, "w"))
        g_ptr_array_add(self->unfinished, drv_path_data_copy(item));
    return TRUE;
}

static gboolean run_setrep(DrvShell *shell, GError **error)
{
    shell->operands++;
    return run_change((DrvVisitor){shell, replicate, .recurses = TRUE},
                      (Change){"replication", .finish = await_replicas}, 1, G_MAXINT16, error);
}

static gboolean add_file(GBytes *bytes, gpointer data, GError **error)
{
    GPtrArray *files = data;
    const DrvPathData item = drv_path_data_unpack(bytes);
    const DrvPathData *target = files->len > 0 ? files->pdata[0] : &item;

    if (!item.exists || item.entry.type != DRV_ENTRY_FILE)
        return drv_fail(error, DRV_ERROR_FAILED, "%s%s%s does not exist or is not file.",
                        files->len ? "" : "Target path ", item.entry.storage->url, item.entry.path);
    if (item.entry.storage != target->entry.storage)
        return drv_fail(error, DRV_ERROR_FAILED, "`%s' is on another store than `%s'", item.shown, target->shown);
    g_ptr_array_add(files, drv_path_data_copy(&item));
    return TRUE;
}

static gboolean run_concat(DrvShell *shell, GError **error)
{
    g_autoptr(DrvSpool) items = *shell->operands ? drv_path_data_expand(shell, DRV_OPERANDS_GLOB, error) : NULL;
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);

    if (*error || shell->report->errors > 0) /* the others alone would give another file than was meant */
        return !*error;
    if (!items || drv_spool_count(items) < 3)
        return drv_fail(error, DRV_ERROR_FAILED, "%s. <target path> <src path> <src path> ...",
                        items ? "The number of source paths is less than 2" : "Target path not specified");
    if (!drv_spool_each(items, add_file, files, error))
        return FALSE;
    const DrvEntry *target = &((DrvPathData *)files->pdata[0])->entry;
    g_autofree const char **sources = g_new0(const char *, files->len);
    for (guint i = 1; i < files->len; i++)
        sources[i - 1] = ((DrvPathData *)files->pdata[i])->entry.path;
    return drv_storage_concat(target->storage, target->path, sources, error);
}

const DrvVerb drv_edit_verbs[] = {
    {"concat", "TARGET SOURCE SOURCE...", 0, 0, run_concat, NULL,
     "Move the blocks of files in one directory to the end of the first"},
    {"mkdir", "[-p] PATH...", 1, 0, run_mkdir, NULL, "Make directories"},
    {"touch", "[-a] [-m] [-t YYYYMMDD:HHMMSS] [-c] PATH...", 1, 0, run_touch, NULL,
     "Set the times of files, and make those that are missing"},
    {"touchz", "PATH...", 1, 0, run_touchz, NULL, "Make empty files"},
    {"truncate", "[-w] LENGTH PATH...", 2, 0, run_truncate, NULL, "Cut files to a length"},
    {"setrep", "[-R] [-w] REPLICAS PATH...", 2, 0, run_setrep, NULL,
     "Set the number of replicas of files, also below directories"},
    {0},
};
