/* copy/execute/worker.h: carries out one action on a file, and accounts for it. */
#pragma once
#include "copy/execute/task_result.h"

/* The workers' work: `item` is a packed action, and `data` the DrvRun. */
void drv_work_on_file(GBytes *item, gpointer data);

/* A DrvSettle. */
void drv_settle_file(DrvRun *run, GBytes *item, const DrvCopyResult *task_result);
