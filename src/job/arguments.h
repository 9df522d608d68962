/* job/arguments.h: from a command line to a job's settings. */
#pragma once
#include "job/command.h"
#include "job/job.h"

/* The options that concern the display, and not the job. */
typedef struct {
    gboolean json, quiet, help;
} DrvDisplayOptions;

DrvOptionTable drv_display_options(const DrvCommand *command);

/* `words` follow the command's name. All are read, so that `display` is complete even after an error. Secrets
 * are blanked in `words`, and so in the process list. */
gboolean drv_arguments_parse(const DrvCommand *command, char **words, drover_job *job, DrvDisplayOptions *display,
                             GError **error);
