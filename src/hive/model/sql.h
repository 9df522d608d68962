/* hive/model/sql.h: names and values as data in HiveQL, and what a table's rows come to. */
#pragma once
#include "hive/model/plan.h"

/* For a statement that writes rows. With the merge of small files on, Hive 4's EXPORT can lose rows and report success.
 */
#define DRV_SQL_WRITE_SETTINGS                                                                                         \
    "hive.merge.mapfiles", "false", "hive.exec.dynamic.partition.mode", "nonstrict",                                   \
        "hive.exec.max.dynamic.partitions", "1000000", "hive.exec.max.dynamic.partitions.pernode", "1000000"

char *drv_sql_name(const char *name);
char *drv_sql_table(const char *database, const char *table);
char *drv_sql_string(const char *text);

/* For where Hive takes what is between the quotes without reading escapes. NULL if `text` cannot be written so. */
char *drv_sql_raw_string(const char *text, GError **error);

/* Fails if the table has a name that HiveServer2 would not leave alone, even in backticks. */
gboolean drv_sql_expect_safe(const DrvThrift *table, const char *database, const char *name, GError **error);

/* The columns and then the keys, as an array of their records. */
GPtrArray *drv_sql_all_columns(const DrvThrift *table, gboolean only_keys);

/* "`a`, `b`": the columns and then the partition keys, or just those. */
char *drv_sql_columns(const DrvThrift *table, gboolean only_keys);

/* " WHERE …" for the selected partitions, or "". */
char *drv_sql_where(const GPtrArray *selections);

/* Adds a step for a statement on DRV_SOURCE or DRV_TARGET. The step's `source` is the statement. */
void drv_sql_plan(DrvTablePlan *plan, guint op, int side, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Reports a statement that is in no plan. TRUE if it is to be run. */
gboolean drv_sql_announce(DrvHiveJob *job, const DrvHiveSide *side, const char *sql);

/* Gives the statement that shows Impala a table of the target, as a result and in the summary. */
void drv_sql_report_impala(DrvHiveJob *job, const char *table);
