/* hive/model/dates/file.h: what a Parquet, Avro or ORC file says of its dates and timestamps.
 *
 * These are small readers of our own, since Debian has no C library for Parquet or ORC. */
#pragma once
#include "codec/data_block.h"
#include "hive/client/thrift.h"

/* The hybrid calendar is Julian before 1582-10-15, and so gives those days other numbers than the proleptic one. */
typedef enum { DRV_CALENDAR_UNMARKED, DRV_CALENDAR_HYBRID, DRV_CALENDAR_PROLEPTIC, DRV_CALENDARS } DrvCalendar;
typedef enum { DRV_PARQUET, DRV_AVRO, DRV_ORC, DRV_FILE_FORMATS } DrvFileFormat;

#define DRV_FIRST_GREGORIAN_DAY (-141427)                                               /* from 1970 */
#define DRV_FIRST_SAFE_MS ((DRV_FIRST_GREGORIAN_DAY + 1) * G_GINT64_CONSTANT(86400000)) /* in any time zone */

/* Where to look for values before that day, which can mean reading them all. */
typedef struct {
    gboolean by_calendar[DRV_FILE_FORMATS][DRV_CALENDARS];
    gboolean int96; /* Parquet's timestamps, for which no file states a calendar */
} DrvDateSearch;

typedef struct {
    DrvFileFormat format;
    DrvCalendar calendar;
    gboolean has_old_values, has_old_int96;
    gboolean has_timestamps; /* that are stored as instants, */
    gboolean has_zone;       /* and the writer's time zone for them */
    gboolean is_by_parquet_mr;
} DrvFileDates;

typedef struct {
    gboolean (*read)(gpointer data, guint64 offset, gsize length, GByteArray *bytes, GError **error); /* appends */
    gpointer data;
    guint64 size;

    GByteArray *window;
    guint64 window_offset;
} DrvDataFile;

/* Leaves zeros for a file of another format. */
gboolean drv_file_dates_read(DrvDataFile *file, const DrvDateSearch *search, DrvFileDates *dates, GError **error);

/* The rest is for the readers of the formats. */
gboolean drv_parquet_dates(DrvDataFile *file, const DrvDateSearch *search, DrvFileDates *dates, GError **error);
gboolean drv_avro_dates(DrvDataFile *file, const DrvDateSearch *search, DrvFileDates *dates, GError **error);
gboolean drv_orc_dates(DrvDataFile *file, const DrvDateSearch *search, DrvFileDates *dates, GError **error);

/* The bytes are valid until the next call. The second gives fewer at the end of the file. */
gboolean drv_data_file_get(DrvDataFile *self, guint64 offset, guint64 length, DrvInput *bytes, GError **error);
gboolean drv_data_file_peek(DrvDataFile *self, guint64 offset, guint64 length, DrvInput *bytes, GError **error);
