/* hbase/backup/catalog.h: looking after the backups at a URL. None of it needs HBase. */
#pragma once
#include "hbase/repository/repository.h"
#include "hbase/job.h"

/* One line about a backup, as a result called `name`. */
void drv_catalog_print(DrvReport *report, const char *name, const DrvBackupManifest *manifest);

/* Opens the repository of each chosen table found at `url`, and runs `task` as drv_hbase_job_each_table() does. */
typedef gboolean (*DrvRepositoryTask)(DrvHbaseJob *job, DrvRepository *repo, gconstpointer data, GError **error);
typedef struct {
    const char *url, *selector, *verb;
    gboolean locks;
    DrvRepositoryTask task;
    gconstpointer data;
} DrvCatalogWalk;
gboolean drv_catalog_walk(DrvHbaseJob *job, const DrvCatalogWalk *walk, GError **error);

/* Reads every file of these backups. Damage is an error, or with `reports` a difference, after which it goes on. */
gboolean drv_catalog_check_files(DrvHbaseJob *job, const GPtrArray *manifests, gboolean reports, GError **error);

/* The same for what a restore of those ranges of keys needs, an array of DrvKeyRange. Damage is an error. */
gboolean drv_catalog_check_ranges(DrvHbaseJob *job, const GPtrArray *chain, const GArray *ranges, GError **error);

/* The same for those store files of a snapshot backup, by their stored CRC32Cs where they have any. */
gboolean drv_catalog_check_store_files(DrvHbaseJob *job, const DrvBackupManifest *manifest, const GPtrArray *files,
                                       GError **error);

/* Both check the manifests. `verifies` reads the files too, and prints only what is wrong. */
gboolean drv_hbase_list(DrvHbaseJob *job, const char *url, const char *selector, gboolean verifies, GError **error);
