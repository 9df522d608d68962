#include "hbase/backup/backup_snapshot.h"

#include "base/failpoint.h"
#include "hbase/client/admin/snapshots.h"
#include "hbase/files/access.h"
#include "hbase/repository/hfiles.h"
#include "hbase/snapshot/archive.h"
#include "storage/whole_file.h"

#define SNAPSHOT_TTL (G_GINT64_CONSTANT(30) * 24 * 3600) /* in case it is killed, and never run again */
#define CALLS_AT_ONCE 32

/* Only this repository's backups have it, and the lock says that no other of those is running. */
static char *snapshot_prefix(const DrvSnapshotBackup *self)
{
    const DrvFolder *folder = &self->repo->folder;
    gboolean is_local = !*folder->storage->url;
    g_autofree char *url = g_strconcat(is_local ? g_get_host_name() : folder->storage->url, folder->path, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, url, -1);

    return g_strdup_printf("drover-backup-%.16s-", digest);
}

static void apply_earlier_record(const DrvSnapshotBackup *self, GPtrArray *files)
{
    for (guint i = self->repo->ids->len; i-- > 0;) {
        const DrvBackupManifest *earlier = drv_repository_load(self->repo, self->repo->ids->pdata[i], NULL);
        if (earlier && earlier->hfiles) {
            drv_hfiles_apply_record(files, earlier->hfiles);
            return;
        }
    }
}

/* HBase never changes a store file, nor uses its name again. So one that is recorded, and is there, is not read. */
static gboolean forget_if_missing(gpointer element, gpointer root, GError **error)
{
    DrvStoreFile *file = element;
    G_GNUC_UNUSED g_autoptr(DrvEntry) entry = file->has_crc ? drv_archive_stat(root, file, error) : NULL;

    if (drv_is_damage(*error)) {
        g_clear_error(error);
        file->has_crc = FALSE;
    }
    return !*error;
}

/* For one that a killed run had stored. */
static gboolean find_crc(gpointer element, gpointer root, GError **error)
{
    DrvStoreFile *file = element;
    g_autoptr(DrvEntry) entry = drv_archive_stat(root, file, error);

    if (entry && (file->has_crc || drv_storage_crc(entry->storage, entry, &file->crc, error))) {
        file->has_crc = TRUE;
        return TRUE;
    }
    return drv_prefix(error, "the stored copy of %s: ", file->path);
}

static gboolean store_files(const DrvSnapshotBackup *self, DrvLocation stored, GPtrArray *files, GError **error)
{
    DrvHbaseJob *job = self->job;
    const char *group = self->repo->folder.group;
    const DrvFolder folder = {.storage = stored.storage, .path = stored.path, .group = group};
    DrvArchiveCopy copy = {.spec = drv_hbase_job_copy_spec(job, job->hbase_root, stored),
                           .staging = "incoming",
                           .access = {.group = group, .mode = group ? 0640 : 0600}};
    g_autoptr(GPtrArray) lacking = g_ptr_array_new();
    const guint64 bytes_before = job->report->bytes_copied, files_before = job->report->files_copied;

    if (!drv_folder_create(&folder, error) || !drv_folder_set_access(&folder, error))
        return FALSE;
    if (self->reads_stored)
        copy.spec.existing.equality = DRV_EQUAL_BY_READING;
    else
        apply_earlier_record(self, files);
    if (!drv_parallel_each(CALLS_AT_ONCE, files, forget_if_missing, &stored, error))
        return FALSE;
    for (guint i = 0; i < files->len; i++) {
        if (!((const DrvStoreFile *)files->pdata[i])->has_crc)
            g_ptr_array_add(lacking, files->pdata[i]);
    }
    if (!drv_archive_check_source(&copy, lacking, error) || !drv_archive_stage(&copy, lacking, job->report, error))
        return FALSE;
    if (!drv_failpoint("hbase-staged", error) || !drv_lock_check(self->repo->folder.lock, error) ||
        !drv_archive_publish(&copy, lacking, error))
        return FALSE;
    self->manifest->bytes_stored = job->report->bytes_copied - bytes_before;
    job->files += job->report->files_copied - files_before;
    return drv_parallel_each(CALLS_AT_ONCE, lacking, find_crc, &stored, error);
}

static gboolean store_message(DrvBackupManifest *manifest, const char *name, const void *message, GError **error)
{
    g_autoptr(GBytes) bytes = drv_hbase_snapshot_pack(message);

    return drv_folder_save(&manifest->folder, name, drv_slice_of_bytes(bytes), manifest->data, error);
}

static gboolean store_snapshot(const DrvSnapshotBackup *self, const char *name, GError **error)
{
    DrvBackupManifest *manifest = self->manifest;
    g_autoptr(DrvHbaseSnapshot) snapshot = drv_hbase_snapshot_load(&self->job->hbase_root, name, error);
    const DrvLocation stored = drv_hfiles_root(&manifest->folder);
    G_GNUC_UNUSED g_autofree char *path = stored.path;

    if (!snapshot || !store_files(self, stored, snapshot->files, error))
        return FALSE;
    json_decref(manifest->schema);
    manifest->schema = drv_schema_from_message(snapshot->manifest->table_schema);
    manifest->hfiles = g_ptr_array_ref(snapshot->files);
    snapshot->description->ttl = 0;
    return store_message(manifest, DRV_BACKUP_SNAPSHOT_INFO, snapshot->description, error) &&
           store_message(manifest, DRV_BACKUP_SNAPSHOT_MANIFEST, snapshot->manifest, error);
}

gboolean drv_backup_snapshot_run(const DrvSnapshotBackup *self, GError **error)
{
    DrvHbase *hbase = self->job->hbase;
    g_autofree char *prefix = snapshot_prefix(self), *name = g_strconcat(prefix, self->manifest->id, NULL);

    if (!drv_admin_delete_snapshots(hbase, prefix, error))
        return FALSE;
    if (!drv_admin_take_snapshot(self->table, name, SNAPSHOT_TTL, error))
        g_prefix_error(error, "cannot take a snapshot: ");
    else if (drv_failpoint("hbase-snapshot", error))
        store_snapshot(self, name, error);

    /* The backup is good without this, and the next one tries again. */
    g_autoptr(GError) left = NULL;
    DRV_GRACE_SCOPE();
    if (!drv_admin_delete_snapshot(hbase, name, &left) && !*error)
        drv_warn("%s", left->message);
    return !*error;
}
