/* base/report_row.h: what became of one file or table, for --report.
 *
 * A command lists drv_option_report (job/command.h), and the job does the rest. The engine gives a row for each file,
 * and each error or difference with a path becomes one. Rows may come in any order. Of two with one path the later
 * counts, but one that says UNCHANGED or LEFT_OUT replaces none, and a problem stays. A row that says DELETED or
 * RENAMED also drops the earlier rows under its paths. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef enum {
    DRV_ROW_COPIED,
    DRV_ROW_UNCHANGED, /* it needed no copy */
    DRV_ROW_EQUAL,     /* it was compared */
    DRV_ROW_RENAMED,   /* at the destination, from `source_path` */
    DRV_ROW_DELETED,   /* from the destination */
    DRV_ROW_LEFT_OUT,  /* on purpose; `note` says why */
    DRV_ROW_DIFFERENT,
    DRV_ROW_MISSING,
    DRV_ROW_EXTRA,
    DRV_ROW_FAILED,
    DRV_ROW_WARNING, /* from here on, only the job itself gives them */
    DRV_ROW_RESULT,
    DRV_ROW_PLANNED,
    DRV_ROW_UNPUBLISHED,
} DrvRowStatus;

#define DRV_ROW_STATUSES (DRV_ROW_UNPUBLISHED + 1)

typedef enum { DRV_ROW_FILE, DRV_ROW_DIRECTORY, DRV_ROW_TABLE, DRV_ROW_JOB } DrvRowKind;

/* All zero where nothing is known. */
typedef struct {
    bool has_size, has_crc, has_rows;
    guint32 crc; /* the CRC32C of a file's bytes */
    guint64 size, rows;
    const char *digest; /* in place of a CRC32C, as in "sha256:…" */
} DrvRowSide;

#define DRV_ROW_SIZE(size_) ((DrvRowSide){.has_size = true, .size = (size_)})
#define DRV_ROW_CHECKED(size_, crc_) ((DrvRowSide){.has_size = true, .has_crc = true, .size = (size_), .crc = (crc_)})

typedef struct {
    DrvRowStatus status;
    DrvRowKind kind;
    const char *path;        /* under the destination, without a final slash; or a table's name */
    const char *source_path; /* NULL if it is the same */
    DrvRowSide source, destination;
    const char *note; /* or NULL */
} DrvReportRow;

/* To change rows, as to give them other paths, put a sink of your own in the report that passes them to the former. */
typedef struct {
    void (*add)(const DrvReportRow *row, gpointer data); /* called from any thread; NULL if no one wants rows */
    gpointer data;
} DrvRowSink;
