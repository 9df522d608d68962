/* hive/commands.h: the Hive commands. Each follows the contract of a command's `run`. */
#pragma once
#include "hive/job.h"

gboolean drv_hive_migrate(DrvHiveJob *job, GError **error);
gboolean drv_hive_verify(DrvHiveJob *job, GError **error);
gboolean drv_hive_assess(DrvHiveJob *job, GError **error);
gboolean drv_hive_inspect(DrvHiveJob *job, GError **error);

/* In a dry run it only shows its plan. The source's metastore, if there is one, says which writes were committed. */
gboolean drv_hive_repair(DrvHiveJob *job, GError **error);

/* Reports each setting of the target, and a wrong one as a difference. */
gboolean drv_hive_check(DrvHiveJob *job, GError **error);

/* The same before a migration: fails if the target could not read a transactional table, and warns of the rest. */
gboolean drv_hive_preflight(DrvHiveJob *job, GError **error);
