/* copy/report_rows.h: the engine's rows for --report. Each call does nothing if the job has no report. */
#pragma once
#include "copy/commit/commit.h"
#include "copy/execute/compare.h"

/* `publication` is NULL in a dry run. */
void drv_rows_note_copied(DrvRun *run, const DrvAction *action, const DrvPublication *publication);

/* For a file that needs no copy, or was verified. `found` is NULL if only the listings were compared. */
void drv_rows_note_compared(DrvRun *run, const DrvAction *action, const DrvComparison *found);

/* For a file whose failure or difference is reported as such: its size. */
void drv_rows_note_problem(DrvRun *run, const DrvAction *action, DrvRowStatus status);
void drv_rows_note_directory(DrvRun *run, const DrvAction *action);
void drv_rows_note_deleted(DrvRun *run, const char *path, DrvEntryType type);
void drv_rows_note_left_out(DrvRun *run, const char *path, const DrvEntry *source, const char *why);
