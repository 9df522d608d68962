/* hive/migrate/verify/verify.h: hive verify, for tables that are listed already. */
#pragma once
#include "hive/run/scope.h"

/* Compares those of the scope's tables and databases that pass `filter`, and reports what differs. */
gboolean drv_hive_verify_scope(const DrvHiveScope *scope, DrvTaskFilter filter, GError **error);
