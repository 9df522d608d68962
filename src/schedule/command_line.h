/* schedule/command_line.h: a command line, split as a shell would split it, with nothing expanded. */
#pragma once
#include <glib.h>

/* At least one word. What only a shell could carry out, such as a pipe or $HOME, is DRV_ERROR_USAGE. Errors quote
 * nothing of the line but that character, since it may hold a secret. */
GStrv drv_command_line_split(const char *line, GError **error);
