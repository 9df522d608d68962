#include "snapshot/grown_files.h"

#include "base/path.h"
#include "copy/plan/pairing.h"

typedef struct {
    DrvDiffPlan *plan;
    const DrvSnapshotDir *source;
    const char *earlier;
    char *later_root; /* the snapshottable directory in the later snapshot */
    DrvLocation destination;
    GError **error;
} Search;

typedef struct {
    const Search *search;
    const char *path;
    DrvPairing *pairing;
} Directory;

/* A directory that the user may not read is none that this user has copied. */
static gboolean list(Directory *self, DrvSide side, DrvStorage *storage, const char *path)
{
    g_autoptr(GError) local = NULL;

    if (drv_pairing_list(self->pairing, side, storage, path, &local))
        return TRUE;
    if (!drv_error_is(local, DRV_ERROR_DENIED) && !drv_error_is_absence(local))
        g_propagate_prefixed_error(self->search->error, g_steal_pointer(&local), "cannot list %s%s: ", storage->url,
                                   path);
    return FALSE;
}

static void add_if_still_there(const Search *self, const char *path, const DrvEntry *grown)
{
    g_autofree char *in_diff = drv_path_join(self->source->scope, path);
    g_autofree char *renamed = drv_diff_plan_later_name(self->plan, in_diff, self->error);
    g_autofree char *where = renamed ? drv_path_join(self->later_root, renamed) : NULL;
    g_autoptr(DrvEntry) later = where ? drv_storage_find(self->source->storage, where, self->error) : NULL;

    if (later && g_str_equal(later->version, grown->version))
        drv_diff_plan_add(&(DrvChange){'M', in_diff, NULL}, self->plan, self->error);
}

static gboolean have_one_length(DrvLocation source, DrvLocation copy)
{
    DrvUsage usages[2];

    return drv_cluster_usage(source.storage, source.path, &usages[0], NULL) &&
           drv_cluster_usage(copy.storage, copy.path, &usages[1], NULL) &&
           usages[0].all.length == usages[1].all.length - usages[1].in_snapshots.length;
}

static void search_directory(const Search *self, const char *path);

static void on_name(const char *name, const DrvNameEntries *source, const DrvNameEntries *copy, gpointer data)
{
    const Directory *self = data;
    g_autofree char *path = drv_path_join(self->path, name);

    if (*self->search->error)
        return;
    if (source->directory && copy->directory)
        search_directory(self->search, path);
    else if (source->file && copy->file && source->file->size > copy->file->size)
        add_if_still_there(self->search, path, source->file);
}

static void search_directory(const Search *self, const char *path)
{
    g_autofree char *from = drv_path_join(self->earlier, path), *to = drv_path_join(self->destination.path, path);
    g_autoptr(DrvPairing) pairing = drv_pairing_new();
    Directory directory = {self, path, .pairing = pairing};
    g_autoptr(GError) local = NULL;

    if (have_one_length((DrvLocation){self->source->storage, from}, (DrvLocation){self->destination.storage, to}))
        return;
    if (!list(&directory, DRV_SOURCE, self->source->storage, from) ||
        !list(&directory, DRV_DESTINATION, self->destination.storage, to))
        return;
    if (!drv_pairing_each(pairing, on_name, &directory, &local) && !*self->error)
        g_propagate_error(self->error, g_steal_pointer(&local));
}

gboolean drv_grown_files_add(DrvDiffPlan *plan, const DrvSnapshotDir *source, const char *earlier, const char *later,
                             DrvLocation destination, GError **error)
{
    const DrvSnapshotDir whole = {source->storage, source->root, .scope = ""};
    g_autofree char *earlier_tree = drv_snapshot_dir_path(source, earlier),
                    *later_root = drv_snapshot_dir_path(&whole, later);

    search_directory(&(Search){plan, source, earlier_tree, later_root, destination, error}, "");
    return !*error;
}
