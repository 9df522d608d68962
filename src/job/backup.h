/* job/backup.h: what other commands need of the backups of files. */
#pragma once
#include "job/copy.h"

/* The `run` of verify with one operand. */
gboolean drv_backups_verify(const DrvCopySettings *self, gboolean reads, DrvReport *report, GError **error);
