/* hive/migrate/sql/repl.h: the method that runs Hive 4's REPL DUMP and REPL LOAD on a whole database, and copies the
 * dump between them. External tables are left out. */
#pragma once
#include "hive/job.h"

gboolean drv_repl_migrate(DrvHiveJob *job, GError **error);
