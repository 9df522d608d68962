/* cli/summary.h: a job's summary in words. */
#pragma once
#include "job/command.h"

/* Lines, each with its end. None if the job stopped before it had done anything: its error then says all. */
char *drv_summary_text(const DrvCommand *command, const json_t *summary);
