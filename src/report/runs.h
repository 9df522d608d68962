/* report/runs.h: a destination's record of its recent runs, in its state folder. */
#pragma once
#include "base/report.h"
#include "state/folder.h"
#include "storage/location/location.h"

typedef struct {
    const char *command;
    DrvLocation source, destination;
    gint64 started;       /* microseconds since 1970 */
    gboolean is_filtered; /* it took only a part of the source */
    const GError *ending; /* what ended it early, or NULL */
} DrvFinishedRun;

/* Adds a run, unless it failed before it got to any file. A failure here is only a warning. */
void drv_runs_add(const DrvFinishedRun *run, DrvReport *report);

/* The record; docs/state.md lists its fields. NULL without an error if there is none. */
json_t *drv_runs_load(DrvStateFolder *folder, GError **error);
