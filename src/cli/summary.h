/* cli/summary.h: a job's summary in words. */
#pragma once
#include "base/text.h"

/* NULL if the job stopped before it had done anything: its error then says all. */
char *drv_summary_text(const json_t *summary);
