/* cli/display.h: all that the program prints about a job. Results go to stdout, and progress and trouble to stderr. */
#pragma once
#include "base/thread.h"
#include "job/arguments.h"
#include "cli/progress.h"

typedef struct {
    DrvDisplayOptions options;
    gboolean is_terminal;
    gint64 started;

    DrvMutex mutex;
    DrvMeter meter;
    double next_log_line; /* in seconds from the start */
    gboolean shows_bar;
    char *last_hint;
    atomic_int output_errno; /* why standard output failed */
} DrvDisplay;

void drv_display_init(DrvDisplay *self, const DrvDisplayOptions *options);
void drv_display_clear(DrvDisplay *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DrvDisplay, drv_display_clear)

/* A drover_event_handler, whose data is the display. */
void drv_display_event(const drover_event *event, void *data);
void drv_display_progress(DrvDisplay *self, const drover_progress *progress);

/* `summary` is the job's, in JSON. */
void drv_display_summary(DrvDisplay *self, const DrvCommand *command, const char *summary);

/* Reports a command line that was refused before any job ran. `command` may be NULL. */
void drv_display_usage_error(DrvDisplay *self, const char *command, const GError *error);
