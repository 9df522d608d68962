/* copy/execute/plaintext.h: the check of storage/location/plaintext.h, for one path of a job. */
#pragma once
#include "copy/run.h"

/* `path` is relative to the destination's root. A comparison always passes. */
gboolean drv_plaintext_check(const DrvRun *run, const DrvEntry *source, const char *path, GError **error);
