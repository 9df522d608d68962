/* hbase/snapshot/snapshot.h: the two files that describe a snapshot, and the store files that it needs. */
#pragma once
#include "hbase/client/admin/snapshot.pb-c.h"
#include "hbase/client/schema.h"
#include "storage/location/location.h"

#define DRV_HBASE_SNAPSHOTS ".hbase-snapshot"
#define DRV_HBASE_SNAPSHOT_INFO ".snapshotinfo"
#define DRV_HBASE_SNAPSHOT_MANIFEST "data.manifest"

typedef struct {
    char *path; /* NAMESPACE/TABLE/REGION/FAMILY/FILE */
    guint64 size;
    gboolean has_size, has_crc;
    guint32 crc; /* its CRC32C, which only a backup records */
} DrvStoreFile;

/* An empty array of DrvStoreFile. */
GPtrArray *drv_store_files_new(void);
gboolean drv_store_file_path_is_valid(const char *path);

typedef struct {
    Hbase__SnapshotDescription *description;
    Hbase__SnapshotDataManifest *manifest;
    GPtrArray *files; /* each once, by path: a link or a reference stands for the file that it names */
    guint32 mode;     /* of the manifest's file; 0 if it is not known */
} DrvHbaseSnapshot;

/* Errors start with the name of the file that is wrong. */
DrvHbaseSnapshot *drv_hbase_snapshot_parse(DrvSlice description, DrvSlice manifest, GError **error);

/* The snapshot `name` under an HBase's root directory. */
DrvHbaseSnapshot *drv_hbase_snapshot_load(const DrvLocation *root, const char *name, GError **error);
void drv_hbase_snapshot_free(DrvHbaseSnapshot *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvHbaseSnapshot, drv_hbase_snapshot_free)

/* DRV_ERROR_USAGE unless HBase would take it. A valid one is safe in a path. */
gboolean drv_hbase_snapshot_check_name(const char *name, GError **error);
void drv_hbase_snapshot_rename(DrvHbaseSnapshot *self, const char *name);
void drv_hbase_snapshot_set_schema(DrvHbaseSnapshot *self, json_t *schema);

/* Takes the files out of the regions and families that `is_wanted` refuses. `files` is listed anew. */
typedef gboolean (*DrvStoreFilter)(DrvKeyRange region, DrvSlice family, gconstpointer data);
void drv_hbase_snapshot_narrow(DrvHbaseSnapshot *self, DrvStoreFilter is_wanted, gconstpointer data);

/* The contents of one of the two files. */
GBytes *drv_hbase_snapshot_pack(const void *message);

/* Opens hbase.rootdir. With a `cluster_id`, it must be the directory of that cluster. */
gboolean drv_hbase_root_open(DrvLocation *root, DrvConf *conf, const char *cluster_id, GError **error);

/* The file by which a directory is known for the root of an HBase. NULL without an error if it has none. */
DrvEntry *drv_hbase_root_find_id(const DrvLocation *root, GError **error);
