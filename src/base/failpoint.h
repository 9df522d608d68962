/* base/failpoint.h: named steps at which a test can kill, stop, stall or fail the program.
 *
 * DROVER_FAILPOINTS holds rules, NAME=ACTION[@N], joined by commas. A rule acts at the Nth passing of its point
 * (by default the first). The actions are kill, stop (SIGSTOP), error and sleep:MILLISECONDS. */
#pragma once
#include <glib.h>

/* FALSE only where a rule injects an error, or the job is cancelled during a sleep. */
gboolean drv_failpoint(const char *name, GError **error);
