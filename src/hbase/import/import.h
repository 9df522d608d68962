/* hbase/import/import.h: an export's cells into a table that exists, with the settings of stock Import.
 *
 * The files are read twice. No row is written until all of them have proved whole, and to fit the table's families.
 * What is written is read back. A file that the table has already is not written again. */
#pragma once
#include "hbase/job.h"

/* `input` is a directory or one file. */
gboolean drv_hbase_import(DrvHbaseJob *job, const char *table, const char *input, GError **error);
