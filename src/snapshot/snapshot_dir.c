#include "snapshot/snapshot_dir.h"

#include "base/path.h"
#include "state/names.h"

#define SNAPSHOTS ".snapshot"

void drv_snapshot_dir_clear(DrvSnapshotDir *self)
{
    g_clear_pointer(&self->root, g_free);
    g_clear_pointer(&self->scope, g_free);
}

static gboolean note_root(const DrvEntry *directory, G_GNUC_UNUSED guint snapshots, guint quota, gpointer is_allowed,
                          G_GNUC_UNUSED GError **error)
{
    *(gboolean *)is_allowed |= g_str_equal(directory->path, "/") && quota > 0;
    return TRUE;
}

/* The root of a cluster always has the folder, but takes no snapshots until that is allowed. */
static gboolean is_snapshottable(DrvStorage *storage, const char *directory, GError **error)
{
    g_autofree char *path = drv_path_join(directory, SNAPSHOTS);
    g_autoptr(DrvEntry) folder = drv_storage_find(storage, path, error);
    gboolean is_allowed = FALSE;

    if (!folder || !g_str_equal(directory, "/") || !drv_storage_is_empty(storage, path, error))
        return folder && !*error;
    return drv_cluster_list_snapshottable(storage, note_root, &is_allowed, error) && is_allowed;
}

gboolean drv_snapshot_dir_find(DrvSnapshotDir *self, DrvLocation directory, GError **error)
{
    g_autofree char *candidate = g_strdup(directory.path);

    *self = (DrvSnapshotDir){.storage = directory.storage};
    while (drv_storage_can(self->storage, candidate, DRV_CAP_SNAPSHOTS)) {
        g_autofree char *inner = g_steal_pointer(&candidate);
        gboolean found = is_snapshottable(self->storage, inner, error);
        if (found) {
            self->scope = g_strdup(drv_path_below(inner, directory.path));
            self->root = g_steal_pointer(&inner);
        }
        if (found || *error || g_str_equal(inner, "/"))
            break;
        candidate = drv_path_parent(inner);
    }
    return !*error || drv_prefix(error, "cannot read %s%s: ", self->storage->url, directory.path);
}

static gboolean allow(DrvSnapshotDir *self, DrvLocation directory, GError **error)
{
    if (!drv_snapshot_dir_find(self, directory, error) || self->root)
        return !*error;
    if (drv_storage_snapshot(self->storage, DRV_SNAPSHOT_ALLOW, directory.path, NULL, error)) {
        self->root = g_strdup(directory.path);
        self->scope = g_strdup("");
        self->was_allowed_now = TRUE;
        return TRUE;
    }
    g_autofree char *url = drv_storage_url(self->storage, directory.path);
    g_autofree char *word =
        g_regex_match_simple("^[-\\w/:.=@]+\\z", url, G_REGEX_RAW, 0) ? g_strdup(url) : g_shell_quote(url);
    if (drv_error_is(*error, DRV_ERROR_DENIED))
        drv_error_set_hint(error, "ask an administrator to run: hdfs dfsadmin -allowSnapshot %s", word);
    return drv_prefix(error, "cannot allow snapshots of %s: ", url);
}

/* A store that gives no diffs is refused before the first snapshot. That of the live tree with itself costs nothing. */
gboolean drv_snapshot_dir_start(DrvSnapshotDir *self, DrvLocation directory, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (!allow(self, directory, error))
        return FALSE;
    if (drv_cluster_diff(self->storage, self->root, "", "", drv_ignore_change, NULL, &local) ||
        !drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        return TRUE;
    g_prefix_error(&local, "cannot use snapshots of %s%s: ", self->storage->url, self->root);
    return drv_propagate(error, &local);
}

char *drv_snapshot_dir_path(const DrvSnapshotDir *self, const char *name)
{
    return g_build_path("/", self->root, *name ? SNAPSHOTS : "", name, self->scope, NULL);
}

gboolean drv_snapshot_dir_stamp(const DrvSnapshotDir *self, const char *name, gint64 *stamp, GError **error)
{
    g_autofree char *path = g_build_path("/", self->root, SNAPSHOTS, name, NULL);
    g_autoptr(DrvEntry) snapshot = drv_path_is_name(name) ? drv_storage_find(self->storage, path, error) : NULL;

    *stamp = snapshot ? snapshot->mtime / DRV_NS_PER_MS : G_MAXINT64;
    if (*error)
        return drv_prefix(error, "cannot read %s%s: ", self->storage->url, path);
    return snapshot || !*name ||
           drv_fail(error, DRV_ERROR_NOT_FOUND, "%s%s has no snapshot %s", self->storage->url, self->root, name);
}

gboolean drv_snapshot_dir_length(const DrvSnapshotDir *self, const char *name, gint64 *length, GError **error)
{
    g_autofree char *path = drv_snapshot_dir_path(self, name);
    DrvUsage usage;

    if (!drv_cluster_usage(self->storage, path, &usage, error))
        return drv_prefix(error, "cannot measure %s%s: ", self->storage->url, path);
    *length = usage.all.length;
    return TRUE;
}

DrvDiffPlan *drv_snapshot_dir_plan(const DrvSnapshotDir *self, const char *earlier, const char *later, gboolean undoes,
                                   GError **error)
{
    g_autoptr(DrvDiffPlan) plan = drv_diff_plan_new(self->scope, undoes);

    if (drv_cluster_diff(self->storage, self->root, earlier, later, drv_diff_plan_add, plan, error))
        return g_steal_pointer(&plan);
    return drv_prefix_null(error, "cannot compare the snapshots of %s%s: ", self->storage->url, self->root);
}

static gboolean report_step(const DrvStep *step, gpointer data, G_GNUC_UNUSED GError **error)
{
    static const char *const names[] = {[DRV_STEP_PARK] = "renamed",
                                        [DRV_STEP_REMOVE] = "missing",
                                        [DRV_STEP_CREATE] = "extra",
                                        [DRV_STEP_UPDATE] = "changed"};
    const char *path = step->kind <= DRV_STEP_REMOVE ? step->before : step->after;
    g_autofree char *detail = step->kind == DRV_STEP_PARK ? g_strconcat("to ", step->after, NULL) : NULL;

    if (step->kind != DRV_STEP_PLACE && *path && !drv_path_is_reserved(path))
        drv_report_difference(data, names[step->kind], path, detail);
    return TRUE;
}

gboolean drv_snapshot_dir_expect_unchanged(const DrvSnapshotDir *self, const char *name, DrvReport *report,
                                           GError **error)
{
    g_autoptr(DrvDiffPlan) plan = drv_snapshot_dir_stamp(self, name, &(gint64){0}, error)
                                      ? drv_snapshot_dir_plan(self, name, "", FALSE, error)
                                      : NULL;
    g_autofree char *path = drv_snapshot_dir_path(self, "");

    if (!plan || (!drv_diff_plan_is_void(plan) && !drv_diff_plan_each(plan, report_step, report, error)))
        return FALSE;
    return (!drv_diff_plan_is_void(plan) && report->differences == 0) ||
           drv_fail(error, DRV_ERROR_CHANGED, "%s%s has changed since its snapshot %s", self->storage->url, path, name);
}

static gboolean change(const DrvSnapshotDir *self, DrvSnapshotAction action, const char *name, GError **error)
{
    return drv_storage_snapshot(self->storage, action, self->root, name, error) ||
           drv_prefix(error, "cannot %s the snapshot %s of %s%s: ", action == DRV_SNAPSHOT_CREATE ? "take" : "delete",
                      name, self->storage->url, self->root);
}

gboolean drv_snapshot_dir_take(const DrvSnapshotDir *self, const char *name, GError **error)
{
    g_autoptr(GError) absence = NULL;

    return (!drv_snapshot_dir_stamp(self, name, &(gint64){0}, &absence) ||
            change(self, DRV_SNAPSHOT_DELETE, name, error)) &&
           change(self, DRV_SNAPSHOT_CREATE, name, error);
}

static int latest_first(gconstpointer a, gconstpointer b)
{
    return strcmp((*(DrvEntry *const *)b)->name, (*(DrvEntry *const *)a)->name);
}

static GPtrArray *list_latest_first(const DrvSnapshotDir *self, GError **error)
{
    g_autofree char *path = drv_path_join(self->root, SNAPSHOTS);
    GPtrArray *snapshots = drv_storage_list_all(self->storage, path, error);

    if (snapshots)
        g_ptr_array_sort(snapshots, latest_first);
    g_prefix_error(error, "cannot list %s%s: ", self->storage->url, path);
    return snapshots;
}

gboolean drv_snapshot_dir_count(const DrvSnapshotDir *self, const char *prefix, const char *last, guint64 *count,
                                GError **error)
{
    g_autoptr(GPtrArray) snapshots = list_latest_first(self, error);

    *count = 0;
    for (guint i = 0; snapshots && last && i < snapshots->len; i++) {
        const char *name = ((const DrvEntry *)snapshots->pdata[i])->name;
        *count += g_str_has_prefix(name, prefix) && strcmp(name, last) <= 0;
    }
    return snapshots != NULL;
}

gboolean drv_snapshot_dir_prune(const DrvSnapshotDir *self, const char *prefix, const char *current, guint64 keep,
                                GError **error)
{
    g_autoptr(GPtrArray) snapshots = list_latest_first(self, error);
    guint64 kept = current != NULL;

    if (!snapshots)
        return FALSE;
    for (guint i = 0; i < snapshots->len; i++) {
        const char *name = ((const DrvEntry *)snapshots->pdata[i])->name;
        if (g_str_has_prefix(name, prefix) && g_strcmp0(name, current) != 0 && kept++ >= keep &&
            !change(self, DRV_SNAPSHOT_DELETE, name, error))
            return FALSE;
    }
    return TRUE;
}
