#include "hbase/snapshot/export.h"

#include "backup/calendar.h"
#include "base/context.h"
#include "base/failpoint.h"
#include "base/path.h"
#include "state/lock.h"
#include "state/names.h"
#include "storage/location/overlap.h"
#include "storage/whole_file.h"

#define WORK_AREA ".drover-export" /* not .hbase-snapshot/.tmp, which a master empties when it starts */

typedef struct {
    DrvSnapshotExport spec;
    DrvHbaseSnapshot *snapshot;
    DrvStorage *storage; /* the destination's */
    gboolean renames;
    char *final, *pending; /* the snapshot's directory, and the one that tells a cleaner of it meanwhile */
    char *work, *staging, *owner;
    DrvLock *lock;
} Export;

static void export_clear(Export *self)
{
    g_clear_pointer(&self->lock, drv_lock_release);
    g_free(self->final);
    g_free(self->pending);
    g_free(self->work);
    g_free(self->staging);
    g_free(self->owner);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Export, export_clear)

gboolean drv_hbase_snapshot_expect_alive(const DrvHbaseSnapshot *snapshot, GError **error)
{
    const Hbase__SnapshotDescription *description = snapshot->description;

    if (description->ttl <= 0 || description->creation_time <= 0 ||
        (drv_now_ms() - description->creation_time) / 1000 < description->ttl)
        return TRUE;
    drv_error_set(error, DRV_ERROR_FAILED, "the snapshot is past its TTL, so HBase would not clone it");
    return drv_hint(error, "export it with --reset-ttl");
}

static gboolean have_same_bytes(const void *message, const void *other)
{
    g_autoptr(GBytes) one = drv_hbase_snapshot_pack(message), two = drv_hbase_snapshot_pack(other);

    return g_bytes_equal(one, two);
}

/* The very same snapshot is no obstacle: a killed run may have got that far. */
static gboolean inspect_target(const Export *self, gboolean *is_there, GError **error)
{
    const char *name = self->snapshot->description->name;
    g_autofree char *path = drv_path_join(self->final, DRV_HBASE_SNAPSHOT_INFO);
    g_autoptr(DrvEntry) found = drv_storage_find_file(self->storage, path, error);

    if (!found)
        return !*error || drv_prefix(error, "%s%s: ", self->storage->url, path);
    g_autoptr(GError) unreadable = NULL;
    g_autoptr(DrvHbaseSnapshot) old = drv_hbase_snapshot_load(&self->spec.copy.spec.destination, name, &unreadable);
    *is_there = old && have_same_bytes(old->description, self->snapshot->description) &&
                have_same_bytes(old->manifest, self->snapshot->manifest);
    if (*is_there || self->spec.overwrites)
        return TRUE;
    drv_error_set(error, DRV_ERROR_EXISTS, "another snapshot of that name is in %s%s", self->storage->url, self->final);
    return drv_hint(error, "give it another name with --target, or replace that one with --overwrite");
}

/* HBase's root is often closed to others while the files in it are not, so that closes the copies too. */
static gboolean choose_access(Export *self, GError **error)
{
    const DrvCopySpec *spec = &self->spec.copy.spec;
    DrvArchiveAccess *access = &self->spec.copy.access;
    g_autoptr(DrvEntry) root = drv_storage_stat(spec->source.storage, spec->source.path, error);
    guint32 mode = 0;

    if (!root || !drv_storage_plain_mode(root, &mode, error))
        return drv_prefix(error, "%s%s: ", spec->source.storage->url, spec->source.path);
    access->hidden = (mode & 010 ? 0 : 070) | (mode & 001 ? 0 : 007);

    g_autoptr(DrvEntry) id = access->owner ? NULL : drv_hbase_root_find_id(&spec->destination, error);
    if (id && drv_text_if_any(id->owner)) {
        access->owner = self->owner = g_strdup(id->owner);
        access->is_owner_optional = TRUE;
    }
    return !*error || drv_prefix(error, "%s%s: ", self->storage->url, spec->destination.path);
}

/* HBase's master must be able to use those that it has not made itself. */
static gboolean provide_directory(const Export *self, const char *path, GError **error)
{
    const DrvArchiveAccess *access = &self->spec.copy.access;
    g_autoptr(DrvEntry) found = drv_storage_find(self->storage, path, error);

    if (found || *error)
        return found != NULL;
    const DrvArchiveAccess owned = {access->owner, access->group, access->is_owner_optional, 0, 0};
    return drv_storage_mkdir(self->storage, path, error) && drv_archive_set_access(&owned, self->storage, path, error);
}

static gboolean save_file(const Export *self, const char *directory, const char *name, const void *message,
                          GError **error)
{
    g_autoptr(GBytes) bytes = drv_hbase_snapshot_pack(message);
    g_autofree char *path = drv_path_join(directory, name), *temp_name = drv_scratch_name();
    const DrvWriteSpec spec = {.path = path,
                               .temp_name = temp_name,
                               .size = g_bytes_get_size(bytes),
                               .attributes.mode_limit =
                                   (self->snapshot->mode ?: 0600) & 0666 & ~self->spec.copy.access.hidden,
                               .durable = TRUE};

    if (drv_lock_check(self->lock, error) &&
        drv_storage_save(self->storage, &spec, g_bytes_get_data(bytes, NULL), error))
        return TRUE;
    return drv_prefix(error, "cannot write %s%s: ", self->storage->url, path);
}

/* Without its description HBase takes a directory for no snapshot, so that comes last. */
static gboolean save_snapshot(const Export *self, const char *directory, GError **error)
{
    return save_file(self, directory, DRV_HBASE_SNAPSHOT_MANIFEST, self->snapshot->manifest, error) &&
           save_file(self, directory, DRV_HBASE_SNAPSHOT_INFO, self->snapshot->description, error);
}

static gboolean remove_other_file(const DrvEntry *entry, G_GNUC_UNUSED gpointer data, GError **error)
{
    if (g_str_equal(entry->name, DRV_HBASE_SNAPSHOT_INFO) || g_str_equal(entry->name, DRV_HBASE_SNAPSHOT_MANIFEST))
        return TRUE;
    return drv_storage_remove_tree(entry->storage, entry->path, error);
}

/* The cleaner spares the files that a snapshot in progress names. */
static gboolean announce(const Export *self, GError **error)
{
    g_autofree char *in_progress = drv_path_parent(self->pending), *snapshots = drv_path_parent(in_progress);

    if (self->renames) {
        gboolean has_parents = provide_directory(self, snapshots, error) && provide_directory(self, in_progress, error);
        if (!has_parents || !drv_storage_mkdir(self->storage, self->pending, error) ||
            !drv_storage_list_in_order(self->storage, self->pending, remove_other_file, NULL, error))
            return drv_prefix(error, "cannot create %s%s: ", self->storage->url, self->pending);
    }
    return save_snapshot(self, self->pending, error) &&
           drv_archive_set_access(&self->spec.copy.access, self->storage, self->pending, error);
}

static gboolean publish_by_rename(const Export *self, GError **error)
{
    g_autofree char *replaced = drv_path_join(self->work, "replaced");
    g_autoptr(DrvEntry) old = drv_storage_find(self->storage, self->final, error);

    if (*error || !drv_lock_check(self->lock, error) || !drv_storage_remove_tree(self->storage, replaced, error))
        return FALSE;
    if (old && !drv_storage_move(self->storage, self->final, replaced, error))
        return FALSE;
    if (!drv_storage_move(self->storage, self->pending, self->final, error)) {
        DRV_GRACE_SCOPE();
        if (old)
            drv_storage_move(self->storage, replaced, self->final, NULL);
        return FALSE;
    }
    return drv_storage_flush_changes(self->storage, error) && drv_storage_remove_tree(self->storage, replaced, error);
}

static gboolean publish(const Export *self, GError **error)
{
    if (self->renames)
        return publish_by_rename(self, error) || drv_prefix(error, "%s%s: ", self->storage->url, self->final);
    return save_snapshot(self, self->final, error) &&
           drv_storage_list_in_order(self->storage, self->final, remove_other_file, NULL, error);
}

static gboolean tidy(Export *self, GError **error)
{
    g_autofree char *locks = drv_path_join(self->work, "lock"), *area = drv_path_parent(self->work);

    if (!drv_storage_remove_tree(self->storage, self->pending, error))
        return drv_prefix(error, "cannot remove %s%s: ", self->storage->url, self->pending);
    g_clear_pointer(&self->lock, drv_lock_release);

    /* Each goes only if it is empty, since other exports may be using it. */
    drv_storage_remove(self->storage, locks, DRV_ENTRY_DIRECTORY, NULL);
    drv_storage_remove(self->storage, self->work, DRV_ENTRY_DIRECTORY, NULL);
    drv_storage_remove(self->storage, area, DRV_ENTRY_DIRECTORY, NULL);
    return TRUE;
}

static gboolean transfer(Export *self, DrvReport *report, GError **error)
{
    const DrvArchiveCopy *copy = &self->spec.copy;
    GPtrArray *files = self->snapshot->files;
    g_autofree char *locks = drv_path_join(self->work, "lock");
    gboolean is_there = FALSE;

    if (self->renames && !provide_directory(self, copy->spec.destination.path, error))
        return drv_prefix(error, "cannot create %s%s: ", self->storage->url, copy->spec.destination.path);
    self->lock = drv_lock_acquire(self->storage, locks, error);
    if (!self->lock)
        return drv_prefix(error, "%s%s: ", self->storage->url, self->work);
    if (!inspect_target(self, &is_there, error) || !announce(self, error))
        return FALSE;
    if (!drv_archive_stage(copy, files, report, error) || !drv_failpoint("hbase-staged", error))
        return FALSE;

    /* Again, since a master that has restarted meanwhile has removed it. */
    if (!announce(self, error) || !drv_archive_publish(copy, files, error))
        return FALSE;
    if (!self->spec.skips_last_check && !drv_archive_expect(&copy->spec.destination, files, error))
        return FALSE;
    if (!drv_failpoint("hbase-archived", error) || (!is_there && !publish(self, error)))
        return FALSE;
    return tidy(self, error);
}

static gboolean expect_two_roots(const DrvCopySpec *spec, GError **error)
{
    g_auto(DrvOverlap) overlap = {0};

    if (!drv_overlap_find(&overlap, spec->source, spec->destination, !spec->dry_run, error))
        return FALSE;
    return !overlap.destination_in_source ||
           drv_fail(error, DRV_ERROR_USAGE, "the destination is the source's root directory, or lies in it");
}

gboolean drv_hbase_snapshot_export(const DrvSnapshotExport *spec, DrvHbaseSnapshot *snapshot, DrvReport *report,
                                   GError **error)
{
    const DrvLocation *to = &spec->copy.spec.destination;
    const char *name = snapshot->description->name;
    g_auto(Export) self = {.spec = *spec,
                           .snapshot = snapshot,
                           .storage = to->storage,
                           .renames = drv_storage_can(to->storage, to->path, DRV_CAP_RENAME),
                           .final = g_build_path("/", to->path, DRV_HBASE_SNAPSHOTS, name, NULL),
                           .pending = g_build_path("/", to->path, DRV_HBASE_SNAPSHOTS, ".tmp", name, NULL),
                           .work = g_build_path("/", to->path, WORK_AREA, name, NULL),
                           .staging = g_build_path("/", WORK_AREA, name, "files", NULL)};
    gboolean is_there = FALSE;

    self.spec.copy.staging = self.staging;
    if (!expect_two_roots(&spec->copy.spec, error) || !inspect_target(&self, &is_there, error))
        return FALSE;
    if (!choose_access(&self, error) || !drv_archive_check_source(&self.spec.copy, snapshot->files, error))
        return FALSE;
    if (spec->copy.spec.dry_run)
        return drv_archive_stage(&self.spec.copy, snapshot->files, report, error);
    return transfer(&self, report, error);
}
