/* report/formats/reader.h: reads a .jsonl or .csv report back, also after an editor or a spreadsheet has saved it. */
#pragma once
#include "base/report_row.h"
#include "base/text.h"

typedef struct DrvReportReader DrvReportReader;

/* Gets each row of a file or a directory. Its path is relative, and stays inside any directory. */
typedef gboolean (*DrvReadRowVisit)(const DrvReportRow *row, gpointer data, GError **error);

DrvReportReader *drv_report_reader_new(DrvReadRowVisit visit, gpointer data);
void drv_report_reader_free(DrvReportReader *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvReportReader, drv_report_reader_free)

/* A DrvLineVisit whose data is the reader. Errors are DRV_ERROR_USAGE. */
gboolean drv_report_reader_take(const char *line, gpointer reader, GError **error);

/* Fails unless all of the report was there, and it is of a job that succeeded and that moved or compared files. */
gboolean drv_report_reader_finish(DrvReportReader *self, GError **error);

/* A value of the heading, or NULL. */
const char *drv_report_reader_fact(const DrvReportReader *self, const char *name);
