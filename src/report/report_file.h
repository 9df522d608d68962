/* report/report_file.h: a report's file on local disk, which is replaced whole or not at all. */
#pragma once
#include "report/formats/format.h"

typedef struct {
    char *path;
    const DrvReportFormat *format;
    DrvReportWriter writer;
    char *temporary; /* while it is written */
} DrvReportFile;

/* DRV_ERROR_USAGE unless the name is a local one with a format's extension. */
gboolean drv_report_file_check_name(const char *name, GError **error);

/* Changes nothing. DRV_ERROR_USAGE if the name is taken by something that is no report. */
DrvReportFile *drv_report_file_new(const char *name, GError **error);
void drv_report_file_free(DrvReportFile *self);

/* begin, add for each row, publish. The arguments of the first must live until the last. The report of a job that
 * succeeded is not replaced, but renamed to NAME.previous. */
gboolean drv_report_file_begin(DrvReportFile *self, json_t *heading, const DrvRateSamples *rate, GError **error);
void drv_report_file_add(DrvReportFile *self, const DrvReportRow *row);
gboolean drv_report_file_publish(DrvReportFile *self, GError **error);
