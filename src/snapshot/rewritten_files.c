#include "snapshot/rewritten_files.h"

#include "base/path.h"
#include "base/thread.h"
#include "copy/walk.h"

typedef struct {
    DrvDiffPlan *plan;
    const DrvSnapshotDir *directory;
    const char *earlier_root; /* the snapshottable directory in the earlier snapshot */
    gint64 since;             /* when that was taken, by the clock that sets mtimes */
    DrvMutex mutex;           /* for the plan */

} Search;

static gboolean add_if_rewritten(const char *path, const DrvEntry *now, G_GNUC_UNUSED gpointer state, gpointer data,
                                 GError **error)
{
    Search *self = data;

    if (now->type != DRV_ENTRY_FILE || now->mtime < self->since)
        return TRUE;
    g_autofree char *later_name = drv_path_join(self->directory->scope, path);
    g_autofree char *name = drv_diff_plan_name_if_unlisted(self->plan, later_name, error);
    g_autofree char *where = name ? drv_path_join(self->earlier_root, name) : NULL;
    g_autoptr(DrvEntry) then = where ? drv_storage_find(now->storage, where, error) : NULL;

    if (!then || !g_str_equal(then->version, now->version) || then->size != now->size || then->mtime == now->mtime)
        return !*error;
    DRV_GUARD(&self->mutex);
    return drv_diff_plan_add(&(DrvChange){'M', name, NULL}, self->plan, error);
}

gboolean drv_rewritten_files_add(DrvDiffPlan *plan, const DrvSnapshotDir *directory, const char *earlier,
                                 const char *later, const DrvCopySpec *spec, GError **error)
{
    DrvStorage *storage = directory->storage;
    const DrvSnapshotDir whole = {storage, directory->root, .scope = ""};
    g_autofree char *earlier_root = drv_snapshot_dir_path(&whole, earlier);
    g_autofree char *tree = drv_snapshot_dir_path(directory, later);
    gboolean trusts_diff = storage->conf && drv_conf_get_boolean(storage->conf, DRV_TRUST_DIFF_KEY, FALSE);
    gint64 stamp = 0;

    if (!*earlier || drv_diff_plan_is_void(plan) || trusts_diff)
        return TRUE;
    if (!drv_snapshot_dir_stamp(directory, earlier, &stamp, error))
        return FALSE;
    g_autoptr(DrvEntry) root = drv_storage_stat(storage, tree, error);
    Search self = {plan, directory, earlier_root, .since = stamp * DRV_NS_PER_MS};
    const DrvWalk walk = {DRV_LIST_FOLLOW, spec->limits.workers, spec->limits.memory, .on_entry = add_if_rewritten,
                          .data = &self};
    return (root && drv_walk_tree(&walk, root, error)) ||
           drv_prefix(error, "cannot look for rewritten files in %s%s: ", storage->url, tree);
}
