/* hbase/repository/manifest.h: all that is known about one backup of one table. Saving it is what commits the backup.
 */
#pragma once
#include "hbase/files/checked_json.h"
#include "hbase/snapshot/snapshot.h"

#define DRV_MANIFEST_NAME "_manifest.json"

typedef struct {
    DrvFolder folder;
    int version; /* of its format, once it has been loaded */
    char *id;
    char *parent; /* NULL for a full backup */
    char *table, *cluster, *user;
    gboolean is_exact;
    gboolean has_empty_qualifiers; /* this backup or one that it builds on has seen such a cell */
    gboolean has_history;          /* likewise a delete marker; see history.h */
    gint64 started, finished;      /* milliseconds since 1970 */
    json_t *schema, *namespace_settings;
    GPtrArray *splits;               /* of GBytes: where each range but the first starts */
    GPtrArray *data, *index;         /* of DrvFile, in key order */
    guint64 data_bytes, index_bytes; /* once it has been loaded */
    guint64 rows;                    /* in the table */
    guint64 rows_stored, rows_deleted;
    json_t *family_rows; /* for each family, the rows with a cell in it; NULL if that is not known */
    json_t *grants;      /* see client/admin/grants.h; NULL if they could not be read */

    /* Only of a snapshot backup, which has no parent, no index and no counts of rows. See hfiles.h. */
    GPtrArray *hfiles;    /* of DrvStoreFile, sorted by path */
    guint64 bytes_stored; /* of those that no earlier backup had */
} DrvBackupManifest;

/* An empty one, for the backup `id` in the table's folder. */
DrvBackupManifest *drv_backup_manifest_new(const DrvFolder *table_folder, const char *id);
void drv_backup_manifest_free(DrvBackupManifest *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvBackupManifest, drv_backup_manifest_free)

gboolean drv_backup_manifest_save(const DrvBackupManifest *self, GError **error);

/* Each fills an empty manifest, and fails as drv_checked_json_load() does. */
gboolean drv_backup_manifest_load(DrvBackupManifest *self, GError **error);
gboolean drv_backup_manifest_read(DrvBackupManifest *self, json_t *document, GError **error);

json_t *drv_backup_manifest_splits_to_json(const DrvBackupManifest *self);
gboolean drv_backup_manifest_read_splits(DrvBackupManifest *self, const json_t *splits);

/* There is one more range than there are splits. */
DrvKeyRange drv_backup_manifest_range(const DrvBackupManifest *self, guint index);
/* What the backup added to its repository, and the size of all its store files. */
guint64 drv_backup_manifest_size(const DrvBackupManifest *self);
guint64 drv_backup_manifest_hfile_bytes(const DrvBackupManifest *self);

/* "full", "incremental", "window" or "snapshot" */
const char *drv_backup_manifest_kind(const DrvBackupManifest *self);

/* As drv_files_expect(). */
gboolean drv_backup_manifest_expect_files(const DrvBackupManifest *self, GError **error);
