/* hive/migrate/metadata/function.h: a database's permanent functions, with the jars and files of theirs that lie on the
 * source. */
#pragma once
#include "hive/migrate/metadata/baseline.h"

/* Brings all of them, or with the text of a view, those that it names. One that fails is reported, and the others still
 * go. */
gboolean drv_functions_mirror(DrvHiveJob *job, const DrvWarehouse *warehouse, DrvBaseline *baseline, const char *view,
                              GError **error);
gboolean drv_functions_compare(DrvHiveJob *job, DrvBaseline *baseline, const char *view, GError **error);
