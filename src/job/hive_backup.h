/* job/hive_backup.h: the commands for backups of Hive tables. */
#pragma once
#include "job/hive_settings.h"

extern const DrvCommand drv_hive_backup_command, drv_hive_restore_command, drv_hive_list_command,
    drv_hive_prune_command;

/* Whether an address is that of a store, and not of a catalog. */
gboolean drv_hive_names_backups(const char *address);

/* The `check` and the `run` of hive verify, where --from is such an address. */
gboolean drv_hive_backups_check_verify(const DrvHiveSettings *settings, GError **error);
gboolean drv_hive_backups_verify(const DrvHiveSettings *settings, DrvReport *report, GError **error);
