/* Whether sync could take its snapshots. None is taken, since one would show in the cluster's own tools. */
#include "doctor/doctor.h"

#include "base/path.h"
#include "snapshot/snapshot_dir.h"
#include "storage/cluster.h"

#define CHECK "snapshots"
#define OR_COPY "copy needs no snapshots"

/* The NameNode lists the snapshottable directories in which this user may take snapshots. */
typedef struct {
    const char *root; /* the one that shows our path, or NULL */
    const char *path;
    gboolean is_ours, is_full;
    char *inner; /* one below our path, or NULL */
} Search;

static gboolean note_directory(const DrvEntry *directory, guint snapshots, guint quota, gpointer data,
                               G_GNUC_UNUSED GError **error)
{
    Search *self = data;

    if (g_strcmp0(directory->path, self->root) == 0) {
        self->is_ours = TRUE;
        self->is_full = snapshots >= quota;
    } else if (!self->inner && quota > 0 && drv_path_below(self->path, directory->path)) {
        self->inner = g_strdup(directory->path);
    }
    return TRUE;
}

static void judge_root(DrvDoctor *doctor, DrvStorage *storage, const Search *search)
{
    g_autoptr(GError) error = NULL;

    if (!search->is_ours)
        drv_doctor_warn(doctor, CHECK, "run sync as its owner; " OR_COPY, "only the owner of %s may take its snapshots",
                        search->root);
    else if (search->is_full)
        drv_doctor_warn(doctor, CHECK, "delete some; " OR_COPY, "%s has as many snapshots as it may have",
                        search->root);
    else if (!drv_cluster_diff(storage, search->root, "", "", drv_ignore_change, NULL, &error))
        drv_doctor_warn(doctor, CHECK, OR_COPY, "sync cannot compare snapshots of %s: %s", search->root,
                        error->message);
    else
        drv_doctor_pass(doctor, CHECK, "sync may take snapshots of %s", search->root);
}

/* The first file ends the list. */
static gboolean end_list(G_GNUC_UNUSED const char *path, G_GNUC_UNUSED gpointer data, GError **error)
{
    return drv_fail(error, DRV_ERROR_EXISTS, "it has an open file");
}

/* Only the superuser may allow snapshots, or list open files. The latter changes nothing. */
static void judge_without_root(DrvDoctor *doctor, DrvStorage *storage, const Search *search)
{
    g_autofree char *url = drv_storage_url(storage, search->path), *word = g_shell_quote(url);
    g_autofree char *cure =
        g_strconcat("ask an administrator to run: hdfs dfsadmin -allowSnapshot ", word, "; " OR_COPY, NULL);
    g_autoptr(GError) error = NULL;

    if (search->inner)
        drv_doctor_warn(doctor, CHECK, "sync that directory by itself; " OR_COPY,
                        "they cannot be allowed here, since %s is snapshottable", search->inner);
    else if (drv_cluster_list_open_files(storage, search->path, end_list, NULL, &error) ||
             drv_error_is(error, DRV_ERROR_EXISTS))
        drv_doctor_pass(doctor, CHECK, "they are not allowed yet, and sync may allow them");
    else if (drv_error_is(error, DRV_ERROR_DENIED))
        drv_doctor_warn(doctor, CHECK, cure, "they are not allowed, and this user may not allow them for sync");
    else
        drv_doctor_skip(doctor, CHECK, "they are not allowed yet, and only the superuser's sync may allow them");
}

void drv_doctor_check_snapshots(DrvDoctor *doctor, DrvLocation place)
{
    g_auto(DrvSnapshotDir) found = {0};
    g_autoptr(GError) error = NULL;

    if (!drv_storage_can(place.storage, place.path, DRV_CAP_SNAPSHOTS))
        return;
    gboolean ok = drv_snapshot_dir_find(&found, place, &error);
    Search search = {found.root, .path = place.path};
    if (!ok || !drv_cluster_list_snapshottable(place.storage, note_directory, &search, &error))
        drv_doctor_skip(doctor, CHECK, error->message);
    else if (found.root)
        judge_root(doctor, place.storage, &search);
    else
        judge_without_root(doctor, place.storage, &search);
    g_free(search.inner);
}
