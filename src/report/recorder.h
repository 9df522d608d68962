/* report/recorder.h: gathers a job's rows and events, and writes the files of --report. */
#pragma once
#include "base/report.h"

typedef struct DrvRecorder DrvRecorder;

/* Replaces each file by one that says that the job is unfinished, and takes over the report's rows. `request` has the
 * command and its options. */
DrvRecorder *drv_recorder_start(const GPtrArray *names, json_t *request, DrvReport *report, GError **error);
void drv_recorder_free(DrvRecorder *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvRecorder, drv_recorder_free)

/* For any thread. */
void drv_recorder_note_event(DrvRecorder *self, const DrvEvent *event);

/* Writes the files, even in a cancelled job. `summary` is the job's, and `text` the same in words. */
gboolean drv_recorder_finish(DrvRecorder *self, json_t *summary, const char *text, GError **error);
