/* hive/migrate/metadata/grant.h: the privileges that a metastore keeps on a database, or on a table with its columns
 * and partitions. `names` is NULL for the database. */
#pragma once
#include "hive/migrate/metadata/baseline.h"

/* Grants what the source has, and revokes what drover has granted and the source no longer has. Each grant that cannot
 * be copied is named in a warning. */
gboolean drv_grants_mirror(DrvHiveJob *job, const DrvHiveNames *names, DrvBaseline *baseline, GError **error);

/* The same steps in a dry run, for a database or a table that the run would have created. */
gboolean drv_grants_announce(DrvHiveJob *job, const DrvHiveNames *names, GError **error);

/* Reports those that the target lacks, and those that only the source has revoked. */
gboolean drv_grants_compare(DrvHiveJob *job, const DrvHiveNames *names, DrvBaseline *baseline, const char *label,
                            GError **error);
