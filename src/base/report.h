/* base/report.h: what a job tells whoever started it. */
#pragma once
#include "base/report_row.h"
#include "base/text.h"

#include <stdatomic.h>

typedef enum {
    DRV_EVENT_ACTION,
    DRV_EVENT_DIFFERENCE,
    DRV_EVENT_ERROR,
    DRV_EVENT_WARNING,
    DRV_EVENT_DEBUG,
    DRV_EVENT_RESULT,
    DRV_EVENT_OUTPUT
} DrvEventType;

typedef struct {
    DrvEventType type;
    const char *name; /* of an action or a difference */
    const char *path; /* relative to the roots; a directory's ends in a slash; NULL if there is none */
    const char *message, *hint;
    guint64 size;
    const char *fields; /* of a result: a JSON object, or NULL */
} DrvEvent;

/* The counters, each with the name that it has in results. */
#define DRV_COUNTERS(X)                                                                                                \
    X(files_copied)                                                                                                    \
    X(bytes_copied)                                                                                                    \
    X(bytes_resumed)                                                                                                   \
    X(files_unverified)                                                                                                \
    X(files_open)                                                                                                      \
    X(files_skipped)                                                                                                   \
    X(bytes_skipped)                                                                                                   \
    X(files_too_new)                                                                                                   \
    X(files_too_old)                                                                                                   \
    X(files_failed)                                                                                                    \
    X(bytes_failed)                                                                                                    \
    X(files_deleted)                                                                                                   \
    X(directories_seen)                                                                                                \
    X(directories_created)                                                                                             \
    X(directories_deleted)                                                                                             \
    X(files_equal)                                                                                                     \
    X(bytes_equal)                                                                                                     \
    X(requests)                                                                                                        \
    X(differences)                                                                                                     \
    X(errors)

#define DRV_DECLARE_COUNTER(name) _Atomic guint64 name;

typedef struct {
    void (*event)(const DrvEvent *event, gpointer data); /* called from any thread */
    gpointer data;

    DrvRowSink rows;
    gboolean lists_all;      /* the rows name all that the destination should hold, not just changes or a selection */
    gboolean is_of_tree;     /* the source is a directory */
    gboolean is_unpublished; /* the files that were copied belong to a transaction that failed */

    DRV_COUNTERS(DRV_DECLARE_COUNTER)

    /* For a progress display. The totals grow while the job lists, and shrink as files prove to need no copy. */
    _Atomic guint64 files_total, files_done, bytes_total, bytes_done;
    atomic_bool is_listed;

    /* For the summary; only the job's own thread may set these. */
    json_t *results;        /* an object of further fields */
    const char *stopped_by; /* a name for why the job failed as a whole, where a dialect has an exit code for that */
    json_t *facts;          /* for the heading of --report; or NULL */

    /* The verb of Hadoop's shell that is running, or NULL. Errors then have that name, and the stock tool's words. */
    const char *verb;
} DrvReport;

static inline gboolean drv_report_wants_rows(const DrvReport *self)
{
    return self->rows.add != NULL;
}

static inline void drv_report_row(const DrvReport *self, const DrvReportRow *row)
{
    if (self->rows.add)
        self->rows.add(row, self->rows.data);
}

/* A NULL text changes nothing. */
void drv_report_set_fact(DrvReport *self, const char *name, const char *text);

/* The facts of where the job goes from and to, without secrets. Takes both; either may be NULL. */
void drv_report_set_places(DrvReport *self, char *source_url, char *destination_url);

/* One line of results for people, and the same for programs: `name` says what kind it is. Takes `fields`. */
void drv_report_result(DrvReport *self, const char *name, json_t *fields, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Adds to a number among the `results`. */
void drv_report_add(DrvReport *self, const char *name, gint64 more);

/* Bytes for standard output, exactly as they are. */
void drv_report_output(DrvReport *self, const void *bytes, gsize length);

/* Counts and tells a difference of that kind. `detail` may be NULL. */
void drv_report_difference(DrvReport *self, const char *name, const char *path, const char *detail);

/* Counts and tells a failure after which the job goes on. `path` may be NULL. */
void drv_report_error(DrvReport *self, const char *path, const GError *error);
