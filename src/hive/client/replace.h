/* hive/client/replace.h: replacing a table's definition by compare-and-set, in a metastore or in Glue. */
#pragma once
#include "hive/client/metastore.h"

/* Gives the table of that name the record `table`, but only while its parameter `key` has the value `expected`.
 * Otherwise it is DRV_ERROR_CHANGED, and nothing has changed. `table` must have that parameter too.
 *
 * Glue compares the table's version. In a metastore it takes the exclusive lock that Iceberg's writers take, for up to
 * `patience`, and has Hive 4 compare as well, for writers that take none. It releases the lock that a killed run has
 * left, so only one live process may do this to a table: hold the lock of its target directory. */
gboolean drv_metastore_replace_table(DrvMetastore *self, const DrvThrift *table, const char *key, const char *expected,
                                     gint64 patience, GError **error);
