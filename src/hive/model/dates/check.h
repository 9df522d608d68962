/* hive/model/dates/check.h: whether the two Hives would read other dates or timestamps from the same file.
 *
 * Hive 3 reads every file by the proleptic calendar, and Hive 1 and 2 by the hybrid one. Hive 4 goes by what the file
 * states, and else by a setting that no table can make for itself. A timestamp without its writer's time zone is read
 * in the server's. */
#pragma once
#include "hive/job.h"
#include "hive/model/dates/file.h"

typedef struct {
    DrvCalendar reads[DRV_FILE_FORMATS][DRV_CALENDARS]; /* by what a file states */
    DrvCalendar reads_int96;
    gboolean skips_conversion[DRV_FILE_FORMATS];
    char *zone; /* NULL without a server */
} DrvDateRules;

typedef struct {
    DrvHiveJob *job;
    gboolean is_transactional, has_dates, has_timestamps;
    gboolean is_loaded, is_needed;
    DrvDateRules rules[2];
    DrvDateSearch search;
} DrvDateCheck;

/* For the source's table, and then for each partition, which may have another format. `partition` may be NULL. */
gboolean drv_date_check_open(DrvDateCheck *self, DrvHiveJob *job, const DrvThrift *table, GError **error);
gboolean drv_date_check_include(DrvDateCheck *self, const DrvThrift *partition, GError **error);
void drv_date_check_clear(DrvDateCheck *self);

/* Sets `finding`, with the cure as its hint, if the file at `relative` in the table is affected. For any thread. */
gboolean drv_date_check_examine(const DrvDateCheck *self, const DrvEntry *entry, const char *relative, GError **finding,
                                GError **error);

/* The same, but a finding is an error. */
gboolean drv_date_check_file(const DrvDateCheck *self, const DrvEntry *entry, const char *relative, GError **error);
gboolean drv_date_check_directory(const DrvDateCheck *self, DrvHiveSide *side, const char *url, GError **error);
