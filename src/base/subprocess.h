/* base/subprocess.h: a short run of a program of the user's. */
#pragma once
#include <glib.h>

/* TRUE if it exits with 0. After a minute or a cancel, it is killed with its process group. An error quotes the start
 * of what it printed, but never what goes to `*output`: with that, its standard output is kept apart, up to 64 KiB. */
gboolean drv_subprocess_run(char *const *words, char *const *environment, const char *input, char **output,
                            GError **error);
