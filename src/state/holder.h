/* state/holder.h: who holds a lock, in a form that tells this host whether that process is gone. */
#pragma once
#include <glib.h>

/* One line that describes this process. */
char *drv_holder_self(void);

/* TRUE only if `holder` ran on this host, since it booted and among these process ids, and runs no more. */
gboolean drv_holder_is_dead(const char *holder);

/* For messages: "process 12 of etl on edge1, since …". */
char *drv_holder_describe(const char *holder);
