/* hive/migrate/sql/rows.h: what a table's rows come to on the two servers. `table` is always the source's record. */
#pragma once
#include "hive/job.h"

typedef struct {
    const char *const *target_setting; /* a key and its value, for the target's query; or NULL */
    guint64 source, target;            /* numbers of rows */
    char digests[2][32];               /* of the rows on each side, for --report */
    char difference[96];               /* "" if the rows are equal */
} DrvRowComparison;

/* Compares the number and a hash of the selected rows, with statistics off. */
gboolean drv_sql_compare_rows(DrvHiveJob *job, const DrvThrift *table, const char *target_name, DrvRowComparison *rows,
                              GError **error);

/* Sets the two sides of a table's row, which borrow from `rows`. */
void drv_sql_describe_rows(const DrvRowComparison *rows, DrvReportRow *row);

/* Gives the source table's row those sides. Its status follows later. */
void drv_sql_report_rows(DrvHiveJob *job, const DrvThrift *table, const DrvRowComparison *rows);

/* As drv_sql_compare_rows(), but a difference is an error. If `rows` is NULL, they are counted in the summary. */
gboolean drv_sql_expect_same_rows(DrvHiveJob *job, const DrvThrift *table, const char *target_name,
                                  DrvRowComparison *rows, GError **error);

/* After a difference: a row that one side has more often than the other, in words. "" if there is none any more. */
char *drv_sql_find_example(DrvHiveJob *job, const DrvThrift *table, const char *target_name,
                           const DrvRowComparison *rows, GError **error);

/* Fails if the source's server would mask a column or filter the rows for this user. */
gboolean drv_sql_expect_unmasked(DrvHiveJob *job, const DrvThrift *table, GError **error);
