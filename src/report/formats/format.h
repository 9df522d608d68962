/* report/formats/format.h: the forms in which a report is written. docs/reports.md describes them. */
#pragma once
#include "base/report_row.h"
#include "base/text.h"

#include <stdio.h>

#define DRV_REPORT_FORMAT "drover-report"
#define DRV_REPORT_VERSION 1

/* The bytes that a job had moved at the end of each period. */
typedef struct {
    gint64 period;
    guint count;
    guint64 bytes[240];
} DrvRateSamples;

typedef struct {
    FILE *out; /* a failed write stays in the stream */
    json_t *heading;
    const DrvRateSamples *rate;
    guint64 rows;   /* so far */
    gpointer state; /* the format's own, from `begin` to `end` */
} DrvReportWriter;

typedef struct {
    const char *extension;
    const char *before_outcome; /* the text that the outcome follows, within the first lines */
    void (*begin)(DrvReportWriter *self);
    void (*add)(DrvReportWriter *self, const DrvReportRow *row);
    void (*end)(DrvReportWriter *self);
} DrvReportFormat;

extern const DrvReportFormat drv_report_jsonl, drv_report_csv, drv_report_html;

/* By DrvRowStatus and DrvRowKind; NULL-terminated. */
extern const char *const drv_row_status_names[], *const drv_row_kind_names[];

/* As in "crc32c:00c0ffee"; NULL if there is none. */
char *drv_row_side_checksum(const DrvRowSide *side);

/* Visits each value of a heading as text. Those within an object or a list are named as in "options.exclude". */
typedef void (*DrvFactVisit)(const char *name, const char *value, gpointer data);
void drv_heading_each(json_t *heading, DrvFactVisit visit, gpointer data);

/* A time in microseconds since 1970, in UTC. */
char *drv_report_time(gint64 time);
