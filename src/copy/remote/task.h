/* copy/remote/task.h: a task's side of a job on YARN. It compares and copies, and deletes only its own files. */
#pragma once
#include "yarn/task.h"

#define DRV_COPY_TASK "copy"

/* A DrvTaskMain. A file that fails is an answer; only a store that stays down fails the attempt. */
gboolean drv_copy_run_task(DrvTask *task, GError **error);
