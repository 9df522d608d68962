/* cli/progress.h: a job's progress as one line of text. */
#pragma once
#include "drover.h"

#include <glib.h>

/* Zeros are a meter at its start. */
typedef struct {
    double seconds;
    drover_progress progress;
    double byte_rate, file_rate; /* smoothed, per second */
} DrvMeter;

/* `seconds` count from the job's start. */
void drv_meter_update(DrvMeter *self, const drover_progress *progress, double seconds);

/* A line of at most `width` columns with a bar, or with a `width` of 0, a plain one for a log. */
char *drv_meter_line(const DrvMeter *self, guint width);
