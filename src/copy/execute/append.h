/* copy/execute/append.h: extends, in place, a file that is the start of its source. Whatever happens, it stays such a
 * start. */
#pragma once
#include "copy/run.h"

/* Whether the job and the two stores allow it. A source must be verified as it is read, and not just at its end. */
gboolean drv_may_append(const DrvRun *run, const DrvEntry *source, const DrvEntry *destination);

/* The file as it is once a dead run no longer has it open. */
DrvEntry *drv_append_close_abandoned(DrvRun *run, const DrvEntry *destination, GError **error);

/* FALSE without an error: the file is no such start, or the append failed, so it must be copied whole. */
gboolean drv_append(DrvRun *run, DrvReader *reader, const DrvEntry *destination, const DrvAttributes *attributes,
                    GError **error);
