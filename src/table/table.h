/* table/table.h: tables whose own files say what they consist of: Iceberg, Delta, Hudi and Spark's streaming output.
 *
 * Each call works on one state of the table, while its writers go on. It knows no metastore.
 *
 * DRV_ERROR_CHANGED: a file of that state has expired meanwhile, so start again (for Iceberg, from the catalog's new
 * metadata_location). DRV_ERROR_UNSUPPORTED refuses the table, with the feature's name and a hint. */
#pragma once
#include "base/report.h"
#include "copy/spec.h"

typedef enum {
    DRV_FORMAT_NONE,
    DRV_FORMAT_ICEBERG,
    DRV_FORMAT_DELTA,
    DRV_FORMAT_HUDI,
    DRV_FORMAT_SPARK_STREAM,
} DrvTableFormat;

/* How often a caller should start again after DRV_ERROR_CHANGED. */
#define DRV_TABLE_ATTEMPTS 8

/* A table's directory. It borrows all that it names. */
typedef struct {
    DrvTableFormat format;
    DrvLocation directory; /* where the files lie */

    /* The URL by which the table's own files name that directory. Of a source, it is the old location if the files
     * were moved unchanged. Of a destination, it is what gets written. NULL: the directory's own URL. */
    const char *location;

    /* Iceberg's metadata_location as the catalog has it, under `location`. NULL: the newest in the directory. */
    const char *metadata_location;
} DrvTablePlace;

typedef struct {
    DrvReport *report;
    DrvResourceLimits limits;
    gboolean dry_run, verbose;
    gboolean reads;      /* a comparison reads every byte, even where a CRC32C is stored */
    DrvYarnDriver *yarn; /* whose tasks copy the data files, or NULL */

    /* For a caller that manages the destination. By default a copy takes the lock, and narrows what is too open. */
    DrvStateFolder *folder;
    DrvWriterLock *lock;   /* of that folder, unless nothing is written */
    gboolean keeps_rights; /* of the files and directories that are there */
} DrvTableJob;

/* "Iceberg" */
const char *drv_table_format_name(DrvTableFormat format);

/* By what the directory holds. `*format` is DRV_FORMAT_NONE if that is no such table, or if it is missing. */
gboolean drv_table_detect(DrvLocation directory, DrvTableFormat *format, GError **error);

typedef struct DrvTableState DrvTableState;

/* The order of publishing. All of one stage must be in place before any of the next. */
typedef enum {
    DRV_STAGE_DATA,
    DRV_STAGE_POSITION_DELETES,
    DRV_STAGE_MANIFESTS,
    DRV_STAGE_MANIFEST_LISTS,
    DRV_STAGE_LOG, /* Iceberg's metadata file, or a log or timeline: one at a time, in the order of the visits */
} DrvTableStage;

typedef struct {
    const char *path; /* relative to the table's directory */
    guint64 size;
    DrvTableStage stage;
} DrvTableFile;

/* Fixes the present state, and finds all its files, each of which exists when this returns. It changes nothing.
 * The state borrows the store and the report. */
DrvTableState *drv_table_state_read(const DrvTablePlace *source, const DrvTableJob *job, GError **error);
void drv_table_state_free(DrvTableState *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvTableState, drv_table_state_free)

/* Iceberg's metadata file, relative to the directory; Delta's version; Hudi's last instant; a stream's last batch. */
const char *drv_table_state_version(const DrvTableState *self);

/* Visits each file once, in the order of publishing. A file that the caller then finds missing has expired. */
typedef gboolean (*DrvTableFileVisit)(const DrvTableFile *file, gpointer data, GError **error);
gboolean drv_table_state_each(DrvTableState *self, DrvTableFileVisit visit, gpointer data, GError **error);

/* Makes `destination` hold the source's present state, with its own location wherever the source's is named. It may be
 * empty, or hold an earlier copy that nobody else has written to. Its `format` is not read.
 *
 * It starts again by itself after an expiry, unless the source has a `metadata_location`. `*version` is as
 * drv_table_state_version(). For Iceberg, `*metadata_location` is what to commit in the destination's catalog; for the
 * others it is NULL. Either pointer may be NULL. */
gboolean drv_table_copy(const DrvTablePlace *source, const DrvTablePlace *destination, const DrvTableJob *job,
                        char **version, char **metadata_location, GError **error);

/* Gives the report a difference for all in which `destination` is not such a copy. TRUE: all was compared. */
gboolean drv_table_verify(const DrvTablePlace *source, const DrvTablePlace *destination, const DrvTableJob *job,
                          GError **error);
