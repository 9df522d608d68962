/* hbase/repository/hfiles.h: the store files that a table's snapshot backups share, in ROOT/NAMESPACE/TABLE/hfiles/.
 * That is laid out as HBase's root. */
#pragma once
#include "hbase/repository/manifest.h"

/* The two files of a snapshot, in its backup's folder. */
#define DRV_BACKUP_SNAPSHOT_INFO "snapshotinfo"
#define DRV_BACKUP_SNAPSHOT_MANIFEST DRV_HBASE_SNAPSHOT_MANIFEST

/* For the backup in that folder. The path is for g_free(), and the store is borrowed. */
DrvLocation drv_hfiles_root(const DrvFolder *backup);

/* Reads the two files and checks their digests. The store files have the sizes and CRC32Cs of the manifest. */
DrvHbaseSnapshot *drv_hfiles_load_snapshot(const DrvBackupManifest *manifest, GError **error);

/* Gives each of `files` the size and the CRC32C that `recorded`, which is sorted, has for its path. */
guint drv_hfiles_apply_record(GPtrArray *files, const GPtrArray *recorded);

/* Compares a file with its size and its CRC32C. Without `reads`, the store's own CRC32C will do. Errors do not name
 * it; see drv_is_damage(). */
gboolean drv_hfiles_check(const DrvLocation *root, const DrvStoreFile *file, gboolean reads, GError **error);

/* Removes those that none of `kept`, an array of manifests of one table, names. A file that is newer than all of them
 * stays, for the killed backup that stored it. Adds to `*bytes` what is removed, or with `dry_run` would be. */
gboolean drv_hfiles_sweep(const DrvFolder *table, const GPtrArray *kept, gboolean dry_run, guint64 *bytes,
                          GError **error);
