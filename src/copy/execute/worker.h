/* copy/execute/worker.h: carries out one action of either planner, and accounts for it. */
#pragma once
#include "copy/execute/task_result.h"

/* The workers' work: `item` is a packed action, and `data` the DrvRun. */
void drv_worker_run(GBytes *item, gpointer data);

/* The same for a file. On YARN it comes a second time, with its task's result. */
void drv_worker_run_file(DrvRun *run, GBytes *item, const DrvCopyResult *task_result);
