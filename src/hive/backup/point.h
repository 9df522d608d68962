/* hive/backup/point.h: a restore point of tables, read as the metastore and the file systems that it was made of. */
#pragma once
#include "backup/files/manifest.h"
#include "backup/files/readers.h"
#include "hive/client/recording.h"
#include "hive/job.h"
#include "hive/model/selection.h"

typedef struct {
    DrvFileBackups *backups;
    const DrvFilePoint *point;
    DrvPointLock *lock;
    DrvManifestReader reader;
    DrvStorage *tree; /* the point's */
    json_t *head;

    /* Once it is a job's source. */
    DrvHiveJob *job;
    DrvRecording *recording;
    DrvFileIndex *files;    /* of all the selected tables, by file system */
    GHashTable *stores;     /* by the step for their file system */
    GPtrArray *filesystems; /* their URLs */
    GPtrArray *prefixes;    /* for the job, in place of --map; or NULL */
} DrvHivePoint;

gboolean drv_hive_point_open(DrvHivePoint *self, DrvLocation root, GError **error);
void drv_hive_point_clear(DrvHivePoint *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvHivePoint, drv_hive_point_clear)

/* Goes to one of its backups' points. */
gboolean drv_hive_point_load(DrvHivePoint *self, const DrvFilePoint *point, GError **error);

/* `table` is NULL for the database itself, which comes first. `directory` is in the point's tree. */
typedef gboolean (*DrvHivePointVisit)(const char *database, const char *table, const char *directory, gpointer data,
                                      GError **error);
gboolean drv_hive_point_each(DrvHivePoint *self, DrvHivePointVisit visit, gpointer data, GError **error);

/* Where the point's own backup failed for that directory: the id of the one that it is from. Otherwise NULL. */
const char *drv_hive_point_older_id(const DrvHivePoint *self, const char *directory);

/* Makes the selected tables the job's source, which then borrows `self`. */
gboolean drv_hive_point_serve(DrvHivePoint *self, DrvHiveJob *job, const DrvTableSelection *selection, GError **error);
