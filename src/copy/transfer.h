/* copy/transfer.h: one file: written aside, verified from end to end, and published. */
#pragma once
#include "copy/run.h"

/* Counts the file if it succeeds. Damaged bytes are fetched or sent again. */
gboolean drv_transfer(DrvRun *run, const char *path, const DrvEntry *source, GError **error);
