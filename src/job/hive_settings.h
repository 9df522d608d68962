/* job/hive_settings.h: the settings of the Hive commands, their checks, and the job that they make. */
#pragma once
#include "backup/files/backup.h"
#include "hive/job.h"
#include "job/command.h"

typedef struct {
    char *metastore, *server, *password_file, *conf, *name;
} DrvHiveSideSettings;

typedef struct {
    DrvSettings common;
    DrvHiveSideSettings source, target;
    DrvTableSelectionOptions tables;
    char *method, *owner, *staging, *lock_wait;
    GPtrArray *partitions, *filesystems, *prefixes;
    guint64 max_delete;
    DrvBandwidth bandwidth;
    gboolean yes, has_one_time_zone, is_metadata_only, flattens, deletes, finishes;

    char *backups, *storage_class; /* the first is a URL */
    DrvFileBackupOptions backup;
} DrvHiveSettings;

extern const DrvOption drv_hive_option_as, drv_hive_option_map, drv_hive_option_partition, drv_hive_option_owner,
    drv_hive_option_lock_wait, drv_hive_option_bandwidth, drv_hive_option_same_time_zone, drv_hive_option_source_conf,
    drv_hive_option_target_conf;

/* Each is a command's `check`. The fourth is for those about one table. */
gboolean drv_hive_settings_check_assess(gconstpointer data, GError **error);
gboolean drv_hive_settings_check_migrate(gconstpointer data, GError **error);
gboolean drv_hive_settings_check_verify(gconstpointer data, GError **error);
gboolean drv_hive_settings_check_table(gconstpointer data, GError **error);
gboolean drv_hive_settings_check_check(gconstpointer data, GError **error);

typedef enum { DRV_HIVE_ONE_TABLE, DRV_HIVE_CHECK_SELECTION, DRV_HIVE_READ_SELECTION } DrvHiveNaming;

/* Fills in the job, and reads each side's configuration. It contacts nothing. */
gboolean drv_hive_settings_open(DrvHiveJob *job, const DrvHiveSettings *settings, DrvHiveNaming naming,
                                DrvReport *report, GError **error);

/* What the checks of all commands with a selection share. It reads the settings into `job`, and contacts nothing. */
gboolean drv_hive_settings_check(const DrvHiveSettings *settings, DrvHiveJob *job, GError **error);
